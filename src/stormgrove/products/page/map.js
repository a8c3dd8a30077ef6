// The map, in the grid's own projection. A box's centre lies at whole (column, row).
const WARM = [[255, 247, 188], [254, 217, 118], [253, 161, 70], [244, 90, 40], [206, 20, 40], [110, 0, 70]];
const BOTH_WAYS = [[33, 102, 172], [146, 197, 222], [255, 255, 255], [244, 165, 130], [178, 24, 43]];
const BORDERS = { states: ["#7a7a7a", 0.7], countries: ["#333", 1.1], coasts: ["#333", 0.8] };
const HATCH_PIXELS = 9, MOST_PIXELS_IN_A_BOX = 120;
const canvas = byId("map"), pen = canvas.getContext("2d");
const picture = Object.assign(document.createElement("canvas"), { width: COLUMNS, height: ROWS });
const view = { x: 0, y: 0, zoom: 1 };
const scene = { time: 0, group: -1, field: null, borders: {}, picked: null };

function blend(colours, share) {
  const at = Math.max(0, Math.min(1, share)) * (colours.length - 1), low = Math.min(Math.floor(at), colours.length - 2);
  return colours[low].map((part, channel) => Math.round(part + (at - low) * (colours[low + 1][channel] - part)));
}
const levelColour = (step) => (step < 0 ? [255, 255, 255] : blend(WARM, step / Math.max(about.levels.length - 1, 1)));
const partColour = (size) => blend(BOTH_WAYS, 0.5 + size / why.reach / 2);
const pixel = ([red, green, blue]) => (255 << 24) | (blue << 16) | (green << 8) | red;
const palette = new Uint32Array(256);
about.table.forEach((value, code) => {
  palette[code] = pixel(levelColour(about.levels.findLastIndex((level) => value >= level)));
});

function paint(field, reasons) {
  const image = new ImageData(COLUMNS, ROWS), pixels = new Uint32Array(image.data.buffer), { codes } = field;
  if (scene.group < 0) for (let box = 0; box < pixels.length; box++) pixels[box] = palette[codes[box]];
  else {
    const { square } = why;
    for (let row = 0; row < ROWS; row += square)
      for (let column = 0; column < COLUMNS; column += square) {
        const colour = pixel(partColour(reasons.layer(scene.group, row, column)));
        for (let j = row; j < Math.min(row + square, ROWS); j++)
          for (let box = j * COLUMNS + column; box < j * COLUMNS + Math.min(column + square, COLUMNS); box++)
            if (codes[box] !== NO_VALUE) pixels[box] = colour;
      }
  }
  picture.getContext("2d").putImageData(image, 0, 0);
  scene.field = field;
}

// Screen pixels in a box, across and up.
function scales() {
  const up = view.zoom * Math.min(canvas.clientWidth / (COLUMNS * about.aspect), canvas.clientHeight / ROWS);
  return [up * about.aspect, up];
}
function toScreen(x, y) {
  const [across, up] = scales();
  return [canvas.clientWidth / 2 + (x - view.x) * across, canvas.clientHeight / 2 - (y - view.y) * up];
}
function toGrid(left, top) {
  const [across, up] = scales();
  return [view.x + (left - canvas.clientWidth / 2) / across, view.y - (top - canvas.clientHeight / 2) / up];
}
function moveBy(right, down) {
  const [across, up] = scales();
  view.x = Math.max(0, Math.min(COLUMNS - 1, view.x - right / across));
  view.y = Math.max(0, Math.min(ROWS - 1, view.y + down / up));
  redraw();
}
function zoomBy(factor, left = canvas.clientWidth / 2, top = canvas.clientHeight / 2) {
  const held = toGrid(left, top), most = Math.max(4, (view.zoom * MOST_PIXELS_IN_A_BOX) / scales()[1]);
  view.zoom = Math.max(0.7, Math.min(most, view.zoom * factor));
  const [nowLeft, nowTop] = toScreen(...held);
  moveBy(left - nowLeft, top - nowTop);
}
function showWhole() {
  Object.assign(view, { x: (COLUMNS - 1) / 2, y: (ROWS - 1) / 2, zoom: 1 });
  redraw();
}

let waiting = false;
function redraw() {
  if (waiting) return;
  waiting = true;
  requestAnimationFrame(() => {
    waiting = false;
    if (scene.field) draw();
  });
}

function draw() {
  const density = devicePixelRatio, [across, up] = scales();
  canvas.width = canvas.clientWidth * density;
  canvas.height = canvas.clientHeight * density;
  pen.scale(density, density);
  pen.save();
  pen.transform(across, 0, 0, -up, ...toScreen(0, 0));
  pen.imageSmoothingEnabled = up * density < 1;
  pen.drawImage(picture, -0.5, -0.5);
  for (const [layer, path] of Object.entries(scene.borders)) {
    pen.strokeStyle = BORDERS[layer][0];
    pen.lineWidth = BORDERS[layer][1] / up;
    pen.lineJoin = "round";
    pen.stroke(path);
  }
  pen.restore();
  if (byId("marked").checked) hatch();
  for (const [x, y] of about.sites) dot(x, y, 2.5, "#0072b2", "#fff");
  if (byId("seen").checked)
    for (const [x, y, , event] of about.observed?.[scene.time] ?? [])
      dot(x, y, about.observed[scene.time].length > 300 * view.zoom ** 2 ? 2.4 : 4, ["#999", "#fff", "#1a1a1a"][event + 1], event === 1 ? "#fff" : "#1a1a1a");
  if (scene.picked) dot(scene.picked.column, scene.picked.row, 8, "transparent", "#0072b2", 2.5);
  document.body.dataset.drawn = scene.time;
}

// A stroke for each patch of the screen whose middle lies in a marked box.
function hatch() {
  const [west, north] = toGrid(0, 0), [across, up] = scales(), { clientWidth, clientHeight } = canvas;
  pen.beginPath();
  for (let top = 0; top < clientHeight; top += HATCH_PIXELS)
    for (let left = 0; left < clientWidth; left += HATCH_PIXELS) {
      const column = Math.round(west + left / across), row = Math.round(north - top / up);
      if (row < 0 || row >= ROWS || column < 0 || column >= COLUMNS) continue;
      for (const [mark, rise] of [[0, 2], [1, -2]])
        if (scene.field.marked(mark, row * COLUMNS + column)) {
          pen.moveTo(left - 2, top + rise);
          pen.lineTo(left + 2, top - rise);
        }
    }
  pen.strokeStyle = "#0005";
  pen.lineWidth = 0.8;
  pen.stroke();
}

function dot(x, y, radius, fill, edge, width = 1) {
  pen.beginPath();
  pen.arc(...toScreen(x, y), radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: width });
  pen.fill();
  pen.stroke();
}
