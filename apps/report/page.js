"use strict";
// Every name goes into the page as a text node, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);

function add(parent, tag, className, text) {
  const child = parent.appendChild(document.createElement(tag));
  if (className) child.className = className;
  if (text !== undefined) child.textContent = text;
  return child;
}

function addShape(parent, tag, attributes) {
  const child = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return child;
}

// The kernel's units as people read them.
const plainUnits = {
  kB: [1024, "bytes"], "kB/s": [1024, "bytes/s"], "sectors/s": [512, "bytes/s"], "4 octets/s": [4, "bytes/s"],
  "microjoules/s": [1e-6, "W"], microwatts: [1e-6, "W"], watts: [1, "W"], millidegrees: [1e-3, "\u00b0C"], millivolts: [1e-3, "V"],
  milliamperes: [1e-3, "A"], hertz: [1e-6, "MHz"], "jiffies/s": [1, "percent"], "milliseconds/s": [0.1, "percent"],
  "microseconds/s": [1e-4, "percent"], "nanoseconds/s": [1e-7, "percent"],
};

function amount(value, unit) {
  if (value === null) return "no sample";
  if (Object.hasOwn(plainUnits, unit)) return amount(value * plainUnits[unit][0], plainUnits[unit][1]);
  const rounded = (number) => String(Number(number.toPrecision(3)));
  if (unit === "percent") return rounded(value) + "%";
  const bytes = /^bytes(\/s)?$/.exec(unit);
  const step = bytes ? 1024 : 1000;
  let scaled = value;
  let power = 0;
  for (; Math.abs(scaled) >= (bytes ? 1000 : 10000) && power < 6; ++power) scaled /= step;
  if (bytes) return `${rounded(scaled)} ${["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][power]}B${bytes[1] || ""}`;
  return `${rounded(scaled)}${["", "k", "M", "G", "T", "P", "E"][power]} ${unit}`.trim();
}

function moment(share, withDate) {
  const span = data.until - data.since;
  const text = new Date(data.since + share * span).toISOString().replace("T", " ");
  if (withDate) return text.slice(0, 19);
  return span > 864e5 ? text.slice(5, 16) : text.slice(11, span < 1e4 ? 21 : 19);
}

// From dark to light, so that it also reads in grey.
function colour(share) {
  const stops = [[40, 20, 80], [50, 90, 145], [35, 150, 140], [110, 200, 90], [250, 230, 50]];
  const index = Math.min(Math.floor(share * 4), 3);
  const within = share * 4 - index;
  return [...stops[index].map((part, i) => part + (stops[index + 1][i] - part) * within), 255];
}

function paint(canvas, width, height, shareAt) {
  canvas.width = width;
  canvas.height = height;
  const palette = Array.from({ length: 255 }, (_, level) => colour(level / 254));
  const image = new ImageData(width, height);
  for (let cell = 0; cell < width * height; ++cell) {
    const share = shareAt(cell);
    if (share !== null) image.data.set(palette[Math.round(share * 254)], 4 * cell);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

const tip = add(document.body, "div");
tip.id = "tip";

// describe(x, y) gets shares of the element's width and height.
function explain(element, describe) {
  element.addEventListener("mousemove", (event) => {
    const box = element.getBoundingClientRect();
    const within = (share) => Math.min(Math.max(share, 0), 0.99999);
    tip.textContent = describe(within((event.clientX - box.left) / box.width), within((event.clientY - box.top) / box.height));
    tip.style.left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4) + "px";
    tip.style.top = event.clientY + 14 + "px";
  });
  element.addEventListener("mouseleave", () => (tip.textContent = ""));
}

function addFigure(section, heading, labels, addDrawing) {
  add(section, "h3", "", heading);
  const figure = add(section, "div", "figure");
  const side = add(figure, "div", "labels");
  for (const [share, text] of labels) add(side, "span", "", text).style.top = 100 * share + "%";
  addDrawing(figure);
  const times = add(figure, "div", "times");
  for (let i = 0; i <= 4; ++i) add(times, "span", "", moment(i / 4));
  return figure;
}

// Each stretch of columns that have values, as [first, last].
function stretches(values) {
  const found = [];
  values.forEach((value, column) => {
    if (value === null) return;
    if (column > 0 && values[column - 1] !== null) found[found.length - 1][1] = column;
    else found.push([column, column]);
  });
  return found;
}

function addPlot(section, panel) {
  const columns = panel.median.length;
  const low = Math.min(0, ...panel.low);
  const high = Math.max(0, ...panel.high) || (low < 0 ? 0 : 1);
  const points = (values, [first, last]) =>
    values.slice(first, last + 1).map((value, i) => `${first + i + 0.5},${(98 - (96 * (value - low)) / (high - low)).toFixed(2)}`);
  const labels = [0, 0.5, 1].map((share) => [0.02 + 0.96 * share, amount(high - share * (high - low), panel.unit)]);
  addFigure(section, "The median node, and the range of all", labels, (figure) => {
    const svg = addShape(figure, "svg", { viewBox: `0 0 ${columns} 100`, preserveAspectRatio: "none", role: "img" });
    addShape(svg, "line", { class: "grid", x1: 0, x2: columns, y1: 50, y2: 50 });
    const path = (draw) => stretches(panel.median).map((stretch) => "M" + draw(stretch)).join("");
    addShape(svg, "path", { class: "band", d: path((one) => [...points(panel.high, one), ...points(panel.low, one).reverse()].join(" ") + "Z") });
    addShape(svg, "path", { class: "median", d: path((one) => points(panel.median, one).join(" ") + "h0") });
    explain(svg, (x) => {
      const column = Math.floor(x * columns);
      return [moment(x, true), ...["high", "median", "low"].map((line) => `${line} ${amount(panel[line][column], panel.unit)}`)].join("\n");
    });
  });
}

function addMap(section, heading, names, map, unit) {
  const cells = atob(map.cells);
  const shareAt = (cell) => (cells.charCodeAt(cell) === 0 ? null : (cells.charCodeAt(cell) - 1) / 254);
  // Each line keeps a pixel of its own, so that one odd node among thousands still shows.
  const height = names.length * Math.max(1, Math.min(16, Math.floor(300 / names.length)));
  const step = Math.ceil((14 * names.length) / height);
  const labels = names.map((name, line) => [(line + 0.5) / names.length, name]).filter((_, line) => line % step === 0);
  const figure = addFigure(section, heading, labels, (parent) => {
    const canvas = add(parent, "canvas", "map");
    canvas.style.height = height + "px";
    paint(canvas, map.columns, names.length, shareAt);
    explain(canvas, (x, y) => {
      const line = Math.floor(y * names.length);
      const share = shareAt(line * map.columns + Math.floor(x * map.columns));
      return `${names[line]}\n${moment(x, true)}\n${share === null ? "no sample" : "about " + amount(map.low + share * (map.high - map.low), unit)}`;
    });
  });
  const legend = add(figure, "div", "legend", amount(map.low, unit));
  paint(add(legend, "canvas"), 255, 1, (cell) => cell / 254);
  add(legend, "span", "", amount(map.high, unit));
  add(legend, "span", "gap");
  add(legend, "span", "", "no sample");
}

function addOutliers(section, panel) {
  if (panel.outlierCount === 0) return;
  const shown = panel.outliers.length < panel.outlierCount ? `, the farthest ${panel.outliers.length} of ${panel.outlierCount}` : "";
  add(section, "h3", "", "Outlying nodes" + shown);
  const table = add(section, "table", "outliers");
  const heading = add(table, "tr");
  for (const text of ["node", "its mean", "the median node's"]) add(heading, "th", "", text);
  for (const [node, mean, typical] of panel.outliers) {
    const row = add(table, "tr");
    for (const text of [node, amount(mean, panel.unit), amount(typical, panel.unit)]) add(row, "td", "", text);
  }
}

document.title = data.title;
add(document.body, "h1", "", data.title);
add(document.body, "p", "", `${moment(0, true)} to ${moment(1, true)} UTC. Nodes: ${data.nodeNames.length}. Tessera ${data.version}.`);
const contents = add(document.body, "nav");
data.panels.forEach((panel, index) => {
  const section = add(document.body, "section");
  section.id = "plot" + index;
  add(contents, "a", "", panel.title).href = "#" + section.id;
  add(section, "h2", "", panel.title);
  addPlot(section, panel);
  addOutliers(section, panel);
  addMap(section, "By node", panel.nodeNames || data.nodeNames, panel.nodes, panel.unit);
  if (!panel.rows) return;
  const heading = `By ${panel.rowName}, as the mean over the nodes` + (panel.lacksRows ? `: only the first ${panel.rowNames.length}` : "");
  addMap(section, heading, panel.rowNames, panel.rows, panel.unit);
});
