// The panel for the picked place. Users' text goes in only as text.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function within(pixels, points, x, y) {
  const [across, up] = scales(), away = (point) => Math.hypot((point[0] - x) * across, (point[1] - y) * up);
  return points.filter((point) => away(point) <= pixels).sort((one, other) => away(one) - away(other));
}

function pick(left, top) {
  let [x, y] = toGrid(left, top);
  const [site] = within(10, about.sites, x, y);
  const [seen] = byId("seen").checked ? within(10, about.observed?.[scene.time] ?? [], x, y) : [];
  if (site ?? seen) [x, y] = site ?? seen;
  const [column, row] = [x, y].map(Math.round);
  if (row < 0 || row >= ROWS || column < 0 || column >= COLUMNS) return;
  scene.picked = { row, column, name: site?.[2] };
  redraw();
  describe();
}

async function describe() {
  const { picked, time } = scene;
  if (!picked) return;
  const { row, column } = picked, box = row * COLUMNS + column;
  const fields = await Promise.all(about.times.map((_, each) => fieldAt(each)));
  const position = await positionOf(row, column), found = why && (await reasonsAt(time)).near(row, column);
  if (picked !== scene.picked || time !== scene.time) return;
  const series = fields.map((field) => field.value(box)), known = series[time] !== undefined;
  const seen = (about.observed?.[time] ?? []).filter(([x, y]) => Math.round(x) === column && Math.round(y) === row);
  const parts = [
    html("h2", { id: "position" }, picked.name ? `${picked.name}, ${position}` : position),
    html("p", { id: "value", class: "value" }, known ? amount(series[time], about) : about.blank),
    ...about.marks.map((words, mark) => fields[time].marked(mark, box) && html("p", { class: "marked" }, `${words}.`)),
    ...seen.slice(0, 8).map((point) => html("p", {}, `Observed, ${point[2]}`)),
    series.length > 1 && series.some((value) => value !== undefined) && chart(series),
    ...(known && found ? explanation(found, row, column) : []),
  ];
  byId("place").replaceChildren(...parts.filter(Boolean));
}

function chart(series) {
  const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [350, 52, 342, 8, 104], last = about.hours.at(-1);
  const known = series.filter((value) => value !== undefined), low = about.probability ? 0 : Math.min(...known);
  const most = Math.max(...known), high = about.probability ? [0.1, 0.5, 1].find((top) => top >= most) : most;
  const x = (time) => LEFT + ((RIGHT - LEFT) * about.hours[time]) / last;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low || 1);
  const line = series.map((value, time) =>
    value === undefined ? "" : `${series[time - 1] === undefined ? "M" : "L"}${x(time)},${y(value)}h0`);
  const drawn = svg(
    "svg",
    { id: "series", viewBox: `0 0 ${WIDTH} 124`, role: "img", "aria-label": "The forecast here at each time" },
    ...[low, high].flatMap((value) => [
      svg("path", { d: `M${LEFT},${y(value)}H${RIGHT}`, stroke: "#ccc" }),
      svg("text", { x: LEFT - 5, y: y(value) + 4, "text-anchor": "end" }, amount(value, about)),
    ]),
    svg("path", { d: `M${x(scene.time)},${TOP}V${BOTTOM}`, stroke: "#0072b2" }),
    svg("path", { d: line.join(""), fill: "none", stroke: "#b2182b", "stroke-width": 2, "stroke-linecap": "round" }),
    svg("text", { x: LEFT, y: 119 }, about.times[0].split(" to ")[0]),
    svg("text", { x: RIGHT, y: 119, "text-anchor": "end" }, `+${figure(last)} h`),
  );
  drawn.onclick = (event) => {
    const frame = drawn.getBoundingClientRect(), at = ((event.clientX - frame.left) * WIDTH) / frame.width;
    const away = series.map((_, time) => Math.abs(x(time) - at));
    showTime(away.indexOf(Math.min(...away)));
  };
  return drawn;
}

function explanation(found, row, column) {
  const rounded = (size) => Math.round(size / why.step) * why.step;
  const line = (name, value, last) => html("tr", {}, html("td", {}, ...name), html("td", {}, value), last);
  const whole = (name, value) => line([name], "", html("td", {}, amount(rounded(value), why)));
  const change = (part, size = rounded(part)) =>
    html("td", { class: size > 0 ? "up" : "down" }, (size > 0 ? "+" : "") + amount(size, why));
  const rest = found.parts.reduce((left, part) => left - part.size, found.total - why.base);
  const km = about.spacing * Math.hypot(found.row - row, (found.column - column) * about.aspect);
  const rows = found.parts.map(({ feature, value, size }) => {
    const name = why.names[feature], meaning = why.meanings[feature];
    const more = meaning && meaning !== name.replaceAll("_", " ") && html("small", {}, meaning);
    return line([name, more], value === null ? "" : `${figure(value)} ${why.units[feature]}`, change(size));
  });
  return [
    html("h2", {}, why.same ? "Why" : "Why the main forecast is as it is"),
    km > 0 && html("p", { class: "quiet small" }, `These are the reasons at the highest box nearby, ${km.toFixed(0)} km away.`),
    html("table", { id: "reasons" },
      whole("Starting from", why.base), ...rows, line(["All others"], "", change(rest)), whole(km ? "Forecast there" : "Forecast", found.total)),
    html("p", { class: "quiet small" }, "Parts follow each tree's path, and are scaled to sum to the issued forecast."),
  ];
}
