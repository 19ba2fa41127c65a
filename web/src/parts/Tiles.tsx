import type { JSX } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { Link } from "../address";
import { formatValue, printable, ticksFor } from "../format";
import { ColourScale, shareOf } from "../plots/ColourScale";
import { rangeOf } from "../plots/matrix";
import { rampStyle, ThemeContext } from "../theme";

export interface Tile {
  node: string;
  value: number | null;
  isSilent: boolean;
}

interface Props {
  tiles: Tile[];
  unit: string;
  maximum: number | null;
}

function indexOf(target: EventTarget | null): number | undefined {
  const index = (target as HTMLElement).closest("a")?.dataset.index;
  return index === undefined ? undefined : Number(index);
}

/** The tiles are one stop for Tab, and the arrow keys move among them. */
function moveFocus(event: JSX.TargetedKeyboardEvent<HTMLDivElement>): void {
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!move || event.altKey) return;
  event.preventDefault();
  (
    event.currentTarget.children[(indexOf(event.target) ?? 0) + move] as HTMLElement | undefined
  )?.focus();
}

function textOf({ value, isSilent }: Tile, unit: string): string {
  return isSilent ? "silent" : formatValue(value, unit);
}

export function Tiles({ tiles, unit, maximum }: Props): JSX.Element {
  const theme = useContext(ThemeContext);
  const [pointed, setPointed] = useState<number>();
  const ticks = useMemo(
    () => ticksFor(...rangeOf([tiles.map(({ value }) => value)]), unit, maximum),
    [tiles, unit, maximum],
  );

  const grid = useMemo(() => {
    const size =
      tiles.length <= 160
        ? "large"
        : tiles.length <= 700
          ? "medium"
          : tiles.length <= 4000
            ? "small"
            : "tiny";
    const point = (event: Event): void => setPointed(indexOf(event.target));
    return (
      <div class={`tiles ${size}`} onKeyDown={moveFocus} onPointerOver={point} onFocusIn={point}>
        {tiles.map(({ node, value, isSilent }, index) => {
          const text = textOf({ node, value, isSilent }, unit);
          return (
            <Link
              key={node}
              to={{ page: "node", node }}
              class={isSilent ? "silent" : value === null ? "blank" : undefined}
              style={
                value === null || isSilent ? undefined : rampStyle(theme, shareOf(value, ticks))
              }
              tabIndex={index === 0 ? 0 : -1}
              aria-label={`${node}: ${text}`}
              data-index={index}
            >
              {size === "large" && (
                <>
                  <span>{printable(node)}</span>
                  <b>{text}</b>
                </>
              )}
            </Link>
          );
        })}
      </div>
    );
  }, [tiles, ticks, unit, theme]);

  const tile = pointed === undefined ? undefined : tiles[pointed];
  return (
    <div class="card">
      {grid}
      <div class="legend">
        <ColourScale ticks={ticks} />
        <span>
          <i class="swatch silent" />
          Silent
        </span>
        <span>
          <i class="swatch blank" />
          No value
        </span>
        {tile && (
          <output>
            {printable(tile.node)} <b>{textOf(tile, unit)}</b>
          </output>
        )}
      </div>
    </div>
  );
}
