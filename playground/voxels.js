// Draws voxels as cubes in a view that turns, for the playground and for docs/explorer.html. Depth runs down the
// screen, as in the lessons' pictures. This is no module, since the explorer also opens from a file, where a browser
// loads none.
"use strict";

globalThis.Voxels = (() => {
  const AXES = [0, 1, 2];
  const LIGHT = [1, 0.82, 0.66];  // on the faces across D, H and W

  /** A view is {turn, tilt}, in radians. Returns, for a step along each axis, [right, down, nearer] on the screen. */
  function stepsOf(view) {
    const [sin, cos] = [Math.sin(view.turn), Math.cos(view.turn)];
    const tilted = (right, down, nearer) => [right, down * Math.cos(view.tilt) + nearer * Math.sin(view.tilt),
                                             nearer * Math.cos(view.tilt) - down * Math.sin(view.tilt)];
    return [tilted(0, 1, 0), tilted(-sin, 0, cos), tilted(cos, 0, sin)];
  }

  /** For each axis, the end of it that faces the viewer: -1 or 1. */
  const nearEnds = (view) => stepsOf(view).map((step) => step[2] > 0 ? 1 : -1);

  function turn(view, sideways, downwards) {
    view.turn -= sideways;
    view.tilt = Math.min(Math.max(view.tilt + downwards, -1.5), 1.5);
  }

  /** The cubes of a solid that can be seen, darker in its creases. `colourAt(d, h, w)` is falsy outside of it. */
  function surface(size, view, colourAt) {
    const ends = nearEnds(view);
    const isSolid = (d, h, w) =>
      d >= 0 && h >= 0 && w >= 0 && d < size[0] && h < size[1] && w < size[2] && Boolean(colourAt(d, h, w));
    const shadeBefore = (d, h, w) => isSolid(d, h, w) ? 0 : 1.08 - 0.08 * (isSolid(d - 1, h, w) + isSolid(d + 1, h, w) +
        isSolid(d, h - 1, w) + isSolid(d, h + 1, w) + isSolid(d, h, w - 1) + isSolid(d, h, w + 1));
    const cubes = [];
    for (let d = 0; d < size[0]; ++d) {
      for (let h = 0; h < size[1]; ++h) {
        for (let w = 0; w < size[2]; ++w) {
          const colour = colourAt(d, h, w);
          if (!colour) continue;
          const shades = [shadeBefore(d + ends[0], h, w), shadeBefore(d, h + ends[1], w), shadeBefore(d, h, w + ends[2])];
          if (shades.some(Boolean)) cubes.push({at: [d, h, w], colour, half: 0.5, shades});
        }
      }
    }
    return cubes;
  }

  /** One picture of a volume of `size`, in a square canvas. `reach` is the length in voxels that its side shows. */
  class Picture {
    constructor(canvas, size, view, reach = Math.hypot(...size)) {
      const pixels = Math.round(canvas.clientWidth * devicePixelRatio);
      if (canvas.width !== pixels || canvas.height !== pixels) canvas.width = canvas.height = pixels;
      Object.assign(this, {size, pixels, scale: pixels / reach, pen: canvas.getContext("2d"), ends: nearEnds(view)});
      this.steps = stepsOf(view).map((step) => step.map((part) => part * this.scale));
      this.pen.clearRect(0, 0, pixels, pixels);
    }

    /** [x, y, nearness] in the canvas's pixels. */
    project(at) {
      const [d, h, w] = [at[0] - (this.size[0] - 1) / 2, at[1] - (this.size[1] - 1) / 2, at[2] - (this.size[2] - 1) / 2];
      const along = (i) => d * this.steps[0][i] + h * this.steps[1][i] + w * this.steps[2][i];
      return [this.pixels / 2 + along(0), this.pixels / 2 + along(1), along(2)];
    }

    /** Outlines the box between two corners, which may be flat. `sides` is "far", "near" or "all". */
    box(low, high, {stroke, fill, sides = "all"}) {
      const {pen} = this;
      pen.lineWidth = devicePixelRatio;
      for (const axis of AXES) {
        for (const end of [-1, 1]) {
          if (sides === (end === this.ends[axis] ? "far" : "near")) continue;
          pen.beginPath();
          for (const [u, v] of [[-1, -1], [-1, 1], [1, 1], [1, -1]]) {
            pen.lineTo(...this.project(AXES.map((a) => [end, u, v][(a - axis + 3) % 3] < 0 ? low[a] : high[a])).slice(0, 2));
          }
          pen.closePath();
          pen.fillStyle = fill ?? "transparent";
          pen.strokeStyle = stroke;
          pen.fill();
          pen.stroke();
        }
      }
    }

    /** The box around the whole volume. */
    frame(style) { this.box([-0.5, -0.5, -0.5], this.size.map((length) => length - 0.5), style); }

    /**
     * Draws from back to front. Each cube is {at, colour: [r, g, b]}, and may have a `half` of its side, an `edge` colour,
     * a `text`, and `shades` for its three faces, where 0 leaves one out. One with no colour is a dot of radius `half`.
     */
    cubes(cubes) {
      const placed = cubes.map((cube) => ({cube, place: this.project(cube.at)})).sort((a, b) => a.place[2] - b.place[2]);
      for (const {cube, place: [x, y]} of placed) {
        if (cube.colour) {
          for (const axis of AXES) this.#face(cube, x, y, axis);
        } else {
          this.ring(cube.at, cube.half * this.scale / devicePixelRatio, {fill: "#7777"});
        }
        if (cube.text) this.#text(cube);
      }
      this.pen.resetTransform();
    }

    #face({colour: [r, g, b], half = 0.4, shades, edge}, x, y, axis) {
      const light = LIGHT[axis] * (shades?.[axis] ?? 1);
      if (light === 0) return;
      const {pen, steps} = this;
      const [u, v, out] = [steps[(axis + 1) % 3], steps[(axis + 2) % 3], half * this.ends[axis]];
      pen.setTransform(u[0], u[1], v[0], v[1], x + out * steps[axis][0], y + out * steps[axis][1]);
      pen.fillStyle = `rgb(${r * light | 0},${g * light | 0},${b * light | 0})`;
      const grown = half + 0.35 / this.scale;  // so that no background shows between neighbours
      pen.fillRect(-grown, -grown, 2 * grown, 2 * grown);
      if (!edge) return;
      pen.beginPath();
      pen.rect(-half, -half, 2 * half, 2 * half);
      pen.resetTransform();
      pen.strokeStyle = edge;
      pen.stroke();
    }

    /** On the face that is turned most to the viewer. */
    #text({at, half = 0.4, text}) {
      const facing = this.steps.map((step) => Math.abs(step[2]));
      const axis = facing.indexOf(Math.max(...facing));
      const size = Math.min(0.42 * this.scale / devicePixelRatio, 18);
      this.label(at.with(axis, at[axis] + half * this.ends[axis]), text, {colour: "#111", size});
    }

    ring(at, radius, {stroke = "transparent", fill = "transparent"}) {
      const {pen} = this;
      pen.save();
      pen.resetTransform();
      Object.assign(pen, {strokeStyle: stroke, fillStyle: fill, lineWidth: 2 * devicePixelRatio});
      pen.beginPath();
      pen.arc(...this.project(at).slice(0, 2), radius * devicePixelRatio, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
      pen.restore();
    }

    label(at, text, {colour, halo = "transparent", size = 13}) {
      const {pen} = this;
      pen.save();
      pen.resetTransform();
      Object.assign(pen, {font: `${size * devicePixelRatio}px system-ui, sans-serif`, textAlign: "center",
                          textBaseline: "middle", strokeStyle: halo, fillStyle: colour, lineWidth: 3 * devicePixelRatio});
      pen.strokeText(text, ...this.project(at).slice(0, 2));
      pen.fillText(text, ...this.project(at).slice(0, 2));
      pen.restore();
    }

    /** Of `voxels`, the one that is drawn nearest to a click. With `inFront`, the foremost one that is under it, or none. */
    voxelAt(event, voxels, {inFront = false} = {}) {
      let best = {cost: Infinity};
      for (const voxel of voxels) {
        const [x, y, nearness] = this.project(voxel);
        const distance = Math.hypot(x - event.offsetX * devicePixelRatio, y - event.offsetY * devicePixelRatio);
        const cost = !inFront ? distance : distance < this.scale ? -nearness : Infinity;
        if (cost < best.cost) best = {cost, voxel};
      }
      return best.voxel;
    }
  }

  const MOVES = {PageUp: [-1, 0, 0], PageDown: [1, 0, 0], ArrowUp: [0, -1, 0], ArrowDown: [0, 1, 0],
                 ArrowLeft: [0, 0, -1], ArrowRight: [0, 0, 1]};

  /** A drag, or Shift with an arrow key, calls `onTurn(sideways, downwards)`. The other keys call `onMove([d, h, w])`. */
  function listen(canvas, {onTurn, onClick, onMove}) {
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      drag = {x: event.clientX, y: event.clientY, distance: 0};
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) return;
      const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = {x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy)};
      onTurn(dx / 100, dy / 100);
    });
    canvas.addEventListener("pointercancel", () => { drag = null; });
    canvas.addEventListener("pointerup", (event) => {
      if (drag?.distance < 5) onClick(event);
      drag = null;
    });
    canvas.addEventListener("keydown", (event) => {
      const move = MOVES[event.key];
      if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (event.shiftKey) onTurn(move[2] * 0.15, move[1] * 0.15);
      else onMove(move);
    });
  }

  return {Picture, listen, surface, turn};
})();
