// The stored arrays, each opened when first needed. Rows run south to north.
const byId = (id) => document.getElementById(id);
const about = JSON.parse(byId("about").textContent);
const [ROWS, COLUMNS] = about.shape;
const why = about.reasons;
const NO_VALUE = 255, ABSENT = 65535;
const opened = new Map(), summed = new Set();

function chunk(name) {
  if (!opened.has(name)) {
    const text = atob(byId(`data-${name}`).textContent), bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    opened.set(name, new Response(stream).arrayBuffer());
  }
  return opened.get(name);
}

// Each box's code less that of the box before, then a bit for each box and mark.
async function fieldAt(time) {
  const codes = new Uint8Array(await chunk(`field${time}`)), size = ROWS * COLUMNS, plane = Math.ceil(size / 8);
  if (!summed.has(time)) for (let box = 1; box < size; box++) codes[box] += codes[box - 1];
  summed.add(time);
  return {
    codes,
    value: (box) => about.table[codes[box]],
    marked: (mark, box) => (codes[size + mark * plane + (box >> 3)] >> (7 - (box & 7))) & 1,
  };
}

// Planes of 16-bit numbers, with an entry for each square of boxes.
async function reasonsAt(time) {
  const buffer = await chunk(`reasons${time}`), { square, top } = why;
  const across = Math.ceil(COLUMNS / square), count = across * Math.ceil(ROWS / square);
  const whole = new Uint16Array(buffer), signed = new Int16Array(buffer, 2 * count * (2 + 2 * top));
  const squareOf = (row, column) => Math.floor(row / square) * across + Math.floor(column / square);
  return {
    layer: (group, row, column) => signed[(1 + top + group) * count + squareOf(row, column)] * why.step,
    near(row, column) {
      const at = squareOf(row, column);
      if (whole[at] === ABSENT) return null;
      const parts = Array.from({ length: top }, (_, rank) => {
        const feature = whole[(2 + rank) * count + at], code = whole[(2 + top + rank) * count + at];
        const value = code === ABSENT ? null : (code + why.valueFirsts[feature]) * why.valueSteps[feature];
        return { feature, value, size: signed[(1 + rank) * count + at] * why.step };
      });
      return {
        row: row - (row % square) + whole[at],
        column: column - (column % square) + whole[count + at],
        total: why.base + signed[at] * why.step,
        parts: parts.filter((part) => part.size),
      };
    },
  };
}

// Between the stored points, directions from the Earth's centre are blended, which holds at any meridian.
async function positionOf(row, column) {
  const vectors = new Float32Array(await chunk("places")), side = about.lattice, sum = [0, 0, 0];
  const [y, x] = [row / Math.max(ROWS - 1, 1), column / Math.max(COLUMNS - 1, 1)].map((part) => part * (side - 1));
  const [j, i] = [y, x].map((at) => Math.min(Math.floor(at), side - 2));
  for (const [up, right] of [[0, 0], [0, 1], [1, 0], [1, 1]]) {
    const weight = (up ? y - j : 1 - y + j) * (right ? x - i : 1 - x + i);
    for (const axis of [0, 1, 2]) sum[axis] += weight * vectors[3 * ((j + up) * side + i + right) + axis];
  }
  const degrees = (angle, sides) => `${Math.abs((angle * 180) / Math.PI).toFixed(2)}°${sides[+(angle < 0)]}`;
  return `${degrees(Math.atan2(sum[2], Math.hypot(sum[0], sum[1])), "NS")} ${degrees(Math.atan2(sum[1], sum[0]), "EW")}`;
}

async function bordersOf(layer) {
  const numbers = new Int32Array(await chunk(layer)), count = numbers.length / 3, path = new Path2D();
  for (let at = 0, x = 0, y = 0; at < count; at++) {
    x += numbers[count + at] * about.lineStep;
    y += numbers[2 * count + at] * about.lineStep;
    path[numbers[at] ? "moveTo" : "lineTo"](x, y);
  }
  return path;
}

const figure = (value) => String(+value.toPrecision(6)).replace("-", "−");
const amount = (value, { probability, unit }) => (probability ? `${figure(100 * value)}%` : `${figure(value)} ${unit}`);
