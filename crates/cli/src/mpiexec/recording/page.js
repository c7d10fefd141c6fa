"use strict";
const element = id => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const COLOURS = ["#cfd6de", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#55616e"];
// Both charts are drawn in these units, whatever their size on the screen.
const WIDTH = 540, HEIGHT = 400, LEFT = 64, TOP = 8, SIDE = 350, BARS = WIDTH - LEFT - 12;

const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const largest = numbers => numbers.reduce((a, b) => Math.max(a, b), 0);
const count = number => number.toLocaleString("en");
const bytes = number => scaled(number, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const duration = nanoseconds => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);

function scaled(value, step, [unit, ...larger]) {
  if (value >= step && larger.length) return scaled(value / step, step, larger);
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`;
}

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function fillTable(id, heads, rows) {
  [heads, ...rows].forEach((cells, nth) => {
    const row = add(element(id), "tr");
    cells.forEach(text => add(row, nth ? "td" : "th", text));
  });
}

// Round steps from zero, about five of them.
function ticks(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 6)));
  const step = power * [1, 2, 5, 10].find(factor => most / (power * factor) <= 8);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, nth) => nth * step);
}

function chart(id, describe) {
  const canvas = element(id), zoom = 4;
  [canvas.width, canvas.height] = [WIDTH * zoom, HEIGHT * zoom];
  canvas.onpointermove = event => {
    const scale = WIDTH / canvas.clientWidth, text = describe(event.offsetX * scale - LEFT, event.offsetY * scale - TOP);
    if (text) element(`${id}-detail`).textContent = text;
  };
  const pen = canvas.getContext("2d");
  pen.font = `${12 * zoom}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  return {
    // Edges fall on whole pixels, so that neighbours leave no seam.
    box(colour, x, y, width, height) {
      const [left, top, right, bottom] = [LEFT + x, TOP + y, LEFT + x + width, TOP + y + height].map(at => Math.round(at * zoom));
      pen.fillStyle = colour;
      pen.fillRect(left, top, Math.max(1, right - left), bottom - top);
    },
    text(text, x, y, align = "center", angle = 0) {
      pen.save();
      [pen.fillStyle, pen.textAlign] = ["#1d2733", align];
      pen.translate((LEFT + x) * zoom, (TOP + y) * zoom);
      pen.rotate(angle);
      pen.fillText(text, 0, 0);
      pen.restore();
    },
  };
}

function drawTimes() {
  const width = BARS / data.ranks, gap = width > 6 ? width / 5 : 0;
  const timesOf = rank => data.layers.map(layer => layer.times[rank]);
  const most = Math.max(1, largest(Array.from({ length: data.ranks }, (_, rank) => sum(timesOf(rank)))));
  const pen = chart("times", x => {
    const rank = Math.floor(x / width), part = layer => `${layer.name} ${duration(layer.times[rank])}`;
    return rank >= 0 && rank < data.ranks && `Rank ${rank}: ${data.layers.map(part).join(", ")}`;
  });
  for (const time of ticks(most)) {
    pen.box("#e3e7ec", 0, SIDE * (1 - time / most), BARS, 1);
    pen.text(time ? duration(time) : "0", -6, SIDE * (1 - time / most), "right");
  }
  for (let rank = 0; rank < data.ranks; rank++) {
    let top = SIDE;
    timesOf(rank).forEach((time, layer) => {
      top -= SIDE * time / most;
      pen.box(COLOURS[layer], rank * width + gap / 2, top, width - gap, SIDE * time / most);
    });
  }
  ticks(data.ranks - 1).forEach(rank => pen.text(rank, (rank + 0.5) * width, SIDE + 12));
  pen.text("Rank", BARS / 2, SIDE + 30);
}

function drawHeat() {
  const measure = Number(element("measure").value), kinds = element("kind").value.split(" ").map(Number);
  const amount = (cell, which) => sum(kinds.map(kind => cell[kind + which]));
  const values = data.heat.map(row => row.map(cell => amount(cell, measure)));
  const used = values.flat().filter(Boolean), most = largest(used), least = used.reduce((a, b) => Math.min(a, b), most);
  const shade = level => `hsl(${195 + 30 * level} 75% ${86 - 62 * level}%)`;
  const level = value => most > least ? Math.log(value / least) / Math.log(most / least) : 1;
  const side = SIDE / values.length, gap = side > 12 ? 1 : 0, place = rank => (rank + 0.5) / data.ranksPerBin * side;
  const pen = chart("heat", (x, y) => {
    const [to, from] = [x, y].map(at => Math.floor(at / side)), cell = data.heat[from]?.[to];
    return cell && `From ${ranksIn(from)} to ${ranksIn(to)}: ${count(amount(cell, 0))} messages, ${bytes(amount(cell, 1))}`;
  });
  values.forEach((row, from) => row.forEach((value, to) =>
    pen.box(value ? shade(level(value)) : "#f4f6f8", to * side, from * side, side - gap, side - gap)));
  for (const rank of ticks(data.ranks - 1)) {
    pen.text(rank, place(rank), SIDE + 12);
    pen.text(rank, -6, place(rank), "right");
  }
  pen.text("Receiver", SIDE / 2, SIDE + 30);
  pen.text("Sender", -50, SIDE / 2, "center", -Math.PI / 2);
  if (!most) return pen.text("None", SIDE / 2, SIDE / 2);
  const label = value => measure ? bytes(value) : count(Math.round(value));
  for (let y = 0; y < 160; y++) pen.box(shade(most > least ? 1 - y / 159 : 1), SIDE + 16, y, 12, 1);
  [most, Math.sqrt(most * least), least].forEach((value, nth) => pen.text(label(value), SIDE + 34, 5 + 75 * nth, "left"));
}

function ranksIn(bin) {
  const first = bin * data.ranksPerBin, last = Math.min(first + data.ranksPerBin, data.ranks) - 1;
  return first === last ? `rank ${first}` : `ranks ${first}–${last}`;
}

function fillTables() {
  const upTo = sizeClass => sizeClass ? bytes(2 ** (sizeClass - 1)) : "0 B";
  const sizes = data.sizes[0].map((direct, nth) => [nth, direct, data.sizes[1][nth]]).filter(([, a, b]) => a + b);
  const named = data.communicators.sort((a, b) => b[2] - a[2]), cells = data.heat.flat();
  const rest = [0, 1].map(at => sum(cells.map(cell => cell[at] + cell[at + 2])) - sum(named.map(row => row[at + 1])));
  if (rest[0] > 0) named.push(["(others)", ...rest]);
  fillTable("routines", data.columns, data.routines);
  fillTable("sizes", ["Up to", "Point-to-point", "In collectives"], sizes.map(([nth, a, b]) => [upTo(nth), count(a), count(b)]));
  fillTable("communicators", ["Name", "Messages", "Data"], named.map(([name, a, b]) => [name, count(a), bytes(b)]));
}

document.title = element("command").textContent = `Profile of ${data.command}`;
element("summary").textContent = data.summary;
if (data.ranksPerBin > 1) element("bins").textContent = `A row or column sums ${data.ranksPerBin} ranks.`;
data.layers.forEach((layer, nth) => {
  const entry = add(element("legend"), "span");
  add(entry, "i").style.background = COLOURS[nth];
  entry.append(layer.name);
});
element("measure").onchange = element("kind").onchange = drawHeat;
fillTables();
drawTimes();
drawHeat();
