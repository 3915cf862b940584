// The canvas that the engine draws on, and the pointer and keys that move its camera.
import { byId } from "./dom.js";

const MOST_PIXELS = 700000; // the engine draws in software

/** @param {import("./engine.js").Engine} engine */
export function createStage(engine) {
    const canvas = byId("view", HTMLCanvasElement);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    /** @type {Map<number, PointerEvent>} */
    const down = new Map();
    let travelled = 0;

    canvas.addEventListener("pointerdown", (event) => {
        if (down.size === 0) travelled = 0;
        down.set(event.pointerId, event);
        canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
        const last = down.get(event.pointerId);
        if (!last) return;
        const [x, y] = [event.x - last.x, event.y - last.y];
        const other = [...down.values()].find((pointer) => pointer !== last);
        /** @type {(a: PointerEvent, b: PointerEvent) => number} */
        const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) + 1;
        if (other) engine.turn(0, 0, apart(last, other) / apart(event, other));
        else engine.turn(-x / 200, y / 300, 1);
        travelled += Math.hypot(x, y);
        down.set(event.pointerId, event);
    });
    canvas.addEventListener("pointerup", (event) => {
        if (down.delete(event.pointerId) && travelled < 5)
            engine.click(event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight);
    });
    canvas.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
    canvas.addEventListener("wheel", (event) => {
        event.preventDefault();
        engine.turn(0, 0, 1.1 ** Math.sign(event.deltaY));
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
        const [yaw, pitch, zoom] = {
            ArrowLeft: [0.1, 0, 1], ArrowRight: [-0.1, 0, 1], ArrowUp: [0, 0.1, 1],
            ArrowDown: [0, -0.1, 1], "+": [0, 0, 0.9], "-": [0, 0, 1.1],
        }[event.key] ?? [];
        if (!zoom || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        engine.turn(yaw, pitch, zoom);
    });

    /** @param {number} seconds */
    return (seconds) => {
        const { clientWidth, clientHeight } = canvas;
        const scale = Math.min(2, Math.sqrt(MOST_PIXELS / (clientWidth * clientHeight)));
        const [width, height] =
            [clientWidth, clientHeight].map((side) => Math.max(16, Math.round(side * scale)));
        if (canvas.width !== width || canvas.height !== height)
            Object.assign(canvas, { width, height });
        context.putImageData(engine.frame(seconds, width, height), 0, 0);
    };
}
