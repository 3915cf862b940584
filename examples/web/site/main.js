// Starts the engine, joins it to the page's parts, and runs the frames.
import { createAssetsPanel } from "./assets-panel.js";
import { byId, element, setText } from "./dom.js";
import { LEVELS, startEngine } from "./engine.js";
import { createHeapPanel } from "./heap-panel.js";
import { createNetwork } from "./network.js";
import { createStage } from "./stage.js";
import { createZipsPanel } from "./zips-panel.js";

const INSPECT_MS = 150, LOG_LINES = 100;

/** @param {string} line */
function log(line) {
    const lines = byId("log", HTMLElement);
    lines.append(element("li", "", line));
    if (lines.children.length > LOG_LINES) lines.children[0].remove();
    lines.scrollTop = lines.scrollHeight;
}

/** @type {(text: string, bad: boolean) => void} */
function notify(text, bad) {
    const notice = byId("notice", HTMLElement);
    notice.replaceChildren(element("p", bad ? "bad" : "good", text));
    notice.onclick = () => notice.replaceChildren();
}

/** @type {(done: number, total: number, fraction: number) => void} */
function progress(done, total, fraction) {
    byId("loading", HTMLElement).hidden = done === total;
    byId("progress", HTMLProgressElement).value = fraction;
    setText(byId("progress-text", HTMLElement), `Loading ${done} of ${total}`);
}

/** @param {unknown} error */
function stop(error) {
    byId("loading", HTMLElement).hidden = true;
    notify(`The scene cannot run: ${Object(error).message}`, true);
}

async function run() {
    const slow = byId("slow", HTMLInputElement);
    const network = createNetwork((...answer) => engine.deliver(...answer),
        () => slow.checked ? 400 + 800 * Math.random() : 0);
    const engine = await startEngine({ log, progress, ...network });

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
    byId("retry", HTMLElement).addEventListener("click", engine.retry);

    const draw = createStage(engine);
    const showAssets = createAssetsPanel(engine.setBudget);
    const showHeap = createHeapPanel();
    const showZips = createZipsPanel(engine, {
        notify,
        showGallery: () => enter("gallery"),
        leaveGallery: () => level === "gallery" && enter("village"),
    });

    enter("village");
    for (let last = performance.now(), inspected = -Infinity; ;) {
        const now = await new Promise(requestAnimationFrame);
        draw(Math.min(Math.max(now - last, 0) / 1000, 0.1));
        last = now;
        if (now - inspected < INSPECT_MS) continue;
        inspected = now;
        const snapshot = engine.inspect();
        showAssets(snapshot.assets, now);
        showHeap(snapshot);
        showZips(snapshot.zips);
    }
}

run().catch(stop);
