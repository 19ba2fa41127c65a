#include "apps/top/screen.hpp"

#include <unistd.h>

#include <clocale>
#include <cwchar>

#define NCURSES_NOMACROS
#include <curses.h>

namespace tessera::top {
namespace {

attr_t attributes_of(Style style) {
  if (style == Style::heading) return A_BOLD;
  if (style == Style::faint) return A_DIM;
  if (style == Style::plain) return A_NORMAL;
  if (has_colors()) return COLOR_PAIR(static_cast<int>(style));
  return style == Style::hot ? A_REVERSE : style == Style::warm ? A_UNDERLINE : A_NORMAL;
}

/// Draws the columns from `left` on that fit.
void draw_line(int y, const Line& line, size_t left, attr_t extra) {
  move(y, 0);
  size_t column = 0;
  for (const Span& span : line.spans) {
    attrset(static_cast<int>(attributes_of(span.style) | extra));
    mbstate_t state{};
    for (std::string_view rest = span.text; !rest.empty();) {
      wchar_t letter = 0;
      const size_t length = mbrtowc(&letter, rest.data(), rest.size(), &state);
      const bool valid = length > 0 && length <= rest.size() && wcwidth(letter) >= 0;
      const size_t width = valid ? wcwidth(letter) : 1;
      if (column + width > left + COLS) return;
      if (column >= left) addnstr(valid ? rest.data() : "?", valid ? static_cast<int>(length) : 1);
      column += width;
      rest.remove_prefix(valid ? length : 1);
      state = {};
    }
  }
}

size_t page_of(const Frame& frame) {
  return std::max<ptrdiff_t>(LINES - 1 - static_cast<ptrdiff_t>(frame.fixed_lines), 1);
}

size_t scrolling_lines(const Frame& frame) {
  return frame.lines.size() - std::min(frame.fixed_lines, frame.lines.size());
}

bool is_menu(const Frame& frame) {
  return !frame.lines.empty() && !frame.lines.back().key.empty();
}

void settle(const Frame& frame, Position& position) {
  const size_t count = scrolling_lines(frame);
  const size_t page = page_of(frame);
  if (is_menu(frame)) {
    for (size_t i = 0; i < count; ++i) {
      if (frame.lines[frame.fixed_lines + i].key == position.chosen_key) position.chosen = i;
    }
    position.chosen = std::min(position.chosen, count - 1);
    position.top = std::clamp(position.top, position.chosen - std::min(position.chosen, page - 1),
                              position.chosen);
  }
  position.top = std::min(position.top, count - std::min(count, page));
}

}  // namespace

Screen::Screen() {
  setlocale(LC_CTYPE, "");
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr)
    fail("cannot use this terminal: check TERM, or pipe the output for one plain frame");
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  set_escdelay(50);
  if (!has_colors()) return;
  start_color();
  use_default_colors();
  init_pair(static_cast<short>(Style::calm), COLOR_BLACK, COLOR_GREEN);
  init_pair(static_cast<short>(Style::warm), COLOR_BLACK, COLOR_YELLOW);
  init_pair(static_cast<short>(Style::hot), COLOR_WHITE, COLOR_RED);
}

Screen::~Screen() {
  endwin();
  delscreen(screen_);
}

void Screen::draw(const Frame& frame, Position& position, const std::string& footer) {
  settle(frame, position);
  erase();
  for (int y = 0; y < LINES - 1; ++y) {
    const bool fixed = static_cast<size_t>(y) < frame.fixed_lines;
    const size_t index = y + (fixed ? 0 : position.top);
    if (index >= frame.lines.size()) break;
    const bool chosen = is_menu(frame) && index == frame.fixed_lines + position.chosen;
    draw_line(y, frame.lines[index], position.left, chosen ? A_REVERSE : A_NORMAL);
  }
  draw_line(LINES - 1, {{{footer}}}, 0, A_REVERSE);
  refresh();
}

int Screen::read_key(Nanos patience, const Frame& frame, Position& position) {
  timeout(static_cast<int>(std::max(patience, 0ns) / 1ms + 1));
  const int key = getch();
  // With the terminal gone, every read would fail at once.
  if (key == ERR && isatty(STDIN_FILENO) == 0) return 'q';
  const size_t count = scrolling_lines(frame);
  size_t& line = is_menu(frame) ? position.chosen : position.top;
  const size_t distance = key == KEY_UP || key == KEY_DOWN    ? 1
                          : key == KEY_HOME || key == KEY_END ? count
                                                              : page_of(frame);
  switch (key) {
    case KEY_UP:
    case KEY_PPAGE:
    case KEY_HOME:
      line -= std::min(line, distance);
      break;
    case KEY_DOWN:
    case KEY_NPAGE:
    case KEY_END:
      line = std::min(line + distance, std::max<size_t>(count, 1) - 1);
      break;
    case KEY_LEFT:
      position.left -= std::min<size_t>(position.left, COLS / 2);
      return none;
    case KEY_RIGHT:
      position.left += COLS / 2;
      return none;
    case KEY_ENTER:
      return enter;
    case KEY_BACKSPACE:
    case 127:
      return back;
    default:
      return key == KEY_RESIZE ? none : key;
  }
  if (is_menu(frame)) position.chosen_key = frame.lines[frame.fixed_lines + line].key;
  return none;
}

}  // namespace tessera::top
