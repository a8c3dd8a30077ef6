// The slider, the layers, and dragging, pinching and keys on the map.
async function showTime(wanted) {
  const time = Math.max(0, Math.min(about.times.length - 1, wanted)), { group } = scene;
  scene.time = byId("time").value = time;
  const [field, reasons] = await Promise.all([fieldAt(time), group >= 0 && reasonsAt(time)]);
  if (time !== scene.time || group !== scene.group) return;
  byId("valid").textContent = about.times[time];
  byId("lead").textContent = `${figure(about.leads[time])} h after the run of ${about.runs[time]}`;
  paint(field, reasons);
  redraw();
  describe();
}

function showLegend() {
  const scale = scene.group < 0 ? about : why, factor = scale.probability ? 100 : 1;
  const steps = scene.group < 0
    ? about.levels.map((level, step) => [level, levelColour(step)])
    : [-1, -0.5, -0.25, 0, 0.25, 0.5, 1].map((share) => [share * why.reach, partColour(share * why.reach)]);
  byId("legend").style.textAlign = scene.group < 0 ? "left" : "center";
  byId("legend").replaceChildren(
    ...steps.map(([value, colour]) => html("span", { style: `border-color: rgb(${colour})` }, figure(value * factor))),
    html("span", {}, scale.probability ? (scene.group < 0 ? "%" : "points") : scale.unit),
  );
}

const fingers = new Map();
let travelled = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
  travelled = fingers.size > 1 ? Infinity : 0;
};
canvas.onpointermove = (event) => {
  const before = fingers.get(event.pointerId), now = [event.offsetX, event.offsetY];
  if (!before) return;
  const other = [...fingers.values()].find((finger) => finger !== before);
  const apart = (one, two) => Math.hypot(one[0] - two[0], one[1] - two[1]);
  fingers.set(event.pointerId, now);
  travelled += apart(now, before);
  if (other) zoomBy((apart(now, other) || 1) / (apart(before, other) || 1), ...other);
  else moveBy(now[0] - before[0], now[1] - before[1]);
};
canvas.onpointerup = (event) => {
  if (fingers.delete(event.pointerId) && travelled < 6) pick(event.offsetX, event.offsetY);
};
canvas.onpointercancel = (event) => fingers.delete(event.pointerId);
canvas.onwheel = (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
};
canvas.onkeydown = (event) => {
  const action = {
    ArrowLeft: () => moveBy(40, 0),
    ArrowRight: () => moveBy(-40, 0),
    ArrowUp: () => moveBy(0, 40),
    ArrowDown: () => moveBy(0, -40),
    "+": () => zoomBy(1.6),
    "-": () => zoomBy(1 / 1.6),
    Enter: () => pick(canvas.clientWidth / 2, canvas.clientHeight / 2),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
};

byId("closer").onclick = () => zoomBy(1.6);
byId("further").onclick = () => zoomBy(1 / 1.6);
byId("whole").onclick = showWhole;
byId("earlier").onclick = () => showTime(scene.time - 1);
byId("later").onclick = () => showTime(scene.time + 1);
byId("time").oninput = (event) => showTime(+event.target.value);
byId("marked").onchange = byId("seen").onchange = redraw;
byId("layer").append(...(why?.groups ?? []).map((name, group) => new Option(`Contribution of ${name}`, group)));
byId("layer").onchange = (event) => {
  scene.group = +event.target.value;
  showLegend();
  showTime(scene.time);
};

new ResizeObserver(redraw).observe(canvas);
showLegend();
showWhole();
Promise.all(Object.keys(BORDERS).map(async (layer) => [layer, await bordersOf(layer)])).then((borders) => {
  scene.borders = Object.fromEntries(borders);
  showTime(0);
});
