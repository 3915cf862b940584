// Starts the engine, joins it to the page's parts, and runs the frames. start.js calls this.
import { createAssetsPanel } from "./assets-panel.js";
import { byId } from "./dom.js";
import { LEVELS, startEngine } from "./engine.js";
import { createHeapPanel } from "./heap-panel.js";
import { createMessages } from "./messages.js";
import { createNetwork } from "./network.js";
import { createStage } from "./stage.js";
import { createZipsPanel } from "./zips-panel.js";

const INSPECT_MS = 150;

/** @param {import("./start.js").Start} start */
export async function run(start) {
    const slow = byId("slow", HTMLInputElement);
    const tell = createMessages(start);
    const network = createNetwork(start, {
        deliver: (...answer) => engine.deliver(...answer),
        cameBack: () => engine.retry(),
        delayMs: () => slow.checked ? 400 + 800 * Math.random() : 0,
    });
    const engine = await startEngine(start.wasm, {
        warning: tell.warning,
        progress: (...progress) => tell.progress(...progress, network.slowPaths()),
        fetch: network.fetch,
        cancel: network.cancel,
    });

    let level = "";
    /** @param {keyof typeof LEVELS} name */
    function enter(name) {
        level = name;
        engine.enter(LEVELS[name]);
        for (const other of Object.keys(LEVELS))
            byId(other, HTMLElement).setAttribute("aria-pressed", String(other === name));
    }
    for (const name of /** @type {(keyof typeof LEVELS)[]} */ (Object.keys(LEVELS)))
        byId(name, HTMLElement).addEventListener("click", () => enter(name));

    /** @type {(any: boolean, added: boolean) => void} */
    function modelsChanged(any, added) {
        byId("gallery", HTMLButtonElement).disabled = !any;
        if (added || level === "gallery") enter(any ? "gallery" : "village");
    }

    const draw = createStage(engine);
    const showAssets = createAssetsPanel(engine.setBudget);
    const showHeap = createHeapPanel();
    createZipsPanel(engine, { scene: start.assets, network, tell, modelsChanged });
    for (const control of document.querySelectorAll("[inert]")) control.removeAttribute("inert");

    enter("village");
    for (let last = performance.now(), inspected = -Infinity; ;) {
        const now = await new Promise(requestAnimationFrame);
        if (now - inspected >= INSPECT_MS) {
            const snapshot = engine.inspect();
            inspected = now;
            tell.levelIs(snapshot.assets, network.failureOf);
            showAssets(snapshot.assets, now);
            showHeap(snapshot);
        }
        draw(Math.min(Math.max(now - last, 0) / 1000, 0.1));
        last = now;
    }
}
