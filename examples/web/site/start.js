// Gets the page's other files, and names any that does not come. build.mk puts this script inside
// index.html, and fills in the two lists, so that it works whatever else fails. That is why it
// imports nothing, and has words of its own: all that is said later is in messages.js.

/**
 * @typedef {{assets: string[], wasm: Uint8Array, download: typeof download,
 *            untilItComes: typeof untilItComes, tryNow: typeof tryNow,
 *            showTrouble: typeof showTrouble}} Start what main.js is given
 */

const SCRIPTS = "@SCRIPTS@".split(" "), ASSETS = "@ASSETS@".split(" "), WASM = "engine-core.wasm";
const PATIENCE_MS = 4000, SILENCE_MS = 15000, FIRST_PAUSE_MS = 1000, LONGEST_PAUSE_MS = 8000;

// ---- Downloads ---------------------------------------------------------------------------------

/**
 * A file's bytes. An error's message is the cause, in a visitor's words.
 * @param {string} url
 * @param {AbortController} control
 */
async function download(url, control = new AbortController()) {
    let timer = 0;
    function heard() {
        const silent = new Error(`the server was silent for ${SILENCE_MS / 1000} seconds`);
        clearTimeout(timer);
        timer = setTimeout(() => control.abort(silent), SILENCE_MS);
    }
    try {
        heard();
        const response = await fetch(url, { signal: control.signal, cache: "no-cache" });
        if (response.status === 404) throw new Error("the server does not have it");
        if (!response.ok) throw new Error(`the server answered with error ${response.status}`);
        const pieces = [];
        for (let reader = response.body?.getReader(), got; (got = await reader?.read())?.value;) {
            pieces.push(got.value);
            heard();
        }
        const file = new Blob(pieces), bytes = new Uint8Array(await file.arrayBuffer());
        // Firefox takes a connection that closes too soon for the end of the file.
        const promised = Number(response.headers.get("Content-Length"));
        if (bytes.length < promised && !response.headers.has("Content-Encoding"))
            throw new Error("the connection failed");
        // Many hosts answer any path with their front page, and so does a hotel's network.
        if (/^\s*</.test(await file.slice(0, 256).text()))
            throw new Error("the server sent a web page in its place");
        if (!bytes.length || (url === WASM && !WebAssembly.validate(bytes)))
            throw new Error("it came damaged");
        return bytes;
    } catch (error) {
        if (control.signal.aborted) throw control.signal.reason;
        if (Object(error).name === "Error") throw error;
        throw new Error(navigator.onLine ? "the connection failed" : "you are offline");
    } finally {
        clearTimeout(timer);
    }
}

/** @type {Set<() => void>} each ends the pause of one untilItComes */
const pauses = new Set();
const tryNow = () => pauses.forEach((end) => end());
addEventListener("online", tryNow);

/**
 * Downloads a file, as often as it takes.
 * @param {string} url
 * @param {(cause: string) => void} failed
 */
async function untilItComes(url, failed) {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
        try {
            return await download(url);
        } catch (error) {
            failed(Object(error).message);
        }
        await new Promise((resolve) => {
            const end = () => resolve(pauses.delete(end));
            pauses.add(end);
            setTimeout(end, pause);
        });
    }
}

// ---- The start ---------------------------------------------------------------------------------

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Says on the scene what is wrong now, beside a button to try again. "" takes it away.
 * @param {string} text
 * @param {() => void} tryAgain
 */
function showTrouble(text, tryAgain = () => location.reload()) {
    part("trouble").hidden = !text;
    if (part("trouble-text").textContent !== text) part("trouble-text").textContent = text;
    part("retry").onclick = tryAgain;
}

/** @type {Map<string, string>} each file that has not come, and its cause once it has failed */
const lacking = new Map([...SCRIPTS, WASM].map((name) => [name, ""]));
let impatient = false, started = false;

function showLacking() {
    if (started) return;
    const [failed, ...others] = [...lacking].filter(([, cause]) => cause);
    const more = others.length ? ` It lacks ${others.length} more too.` : "";
    if (failed) showTrouble(`The scene cannot start without ${failed[0]}: ${failed[1]}.${more}`);
    else if (impatient && lacking.size)
        showTrouble(`Still waiting for ${[...lacking.keys()].join(", ")}.`);
    else showTrouble("");
    part("loading").hidden = !part("trouble").hidden;
}

/** @type {(name: string, cause?: string) => void} with no cause, the file has come */
function note(name, cause) {
    if (cause) lacking.set(name, cause);
    else lacking.delete(name);
    showLacking();
}

/**
 * A browser neither says why a script failed nor asks for it twice. So this finds the cause, and
 * loads the page again once that has passed. With no cause to be found, it does so only once.
 * @param {string} name
 * @param {string} guess
 */
async function recoverScript(name, guess) {
    const [visit] = performance.getEntriesByType("navigation");
    let worthReloading = Object(visit).type !== "reload";
    note(name, guess);
    await untilItComes(name, (cause) => {
        worthReloading = true;
        note(name, cause);
    });
    if (worthReloading && !started) location.reload();
}

/** @param {string} name */
function watchScript(name) {
    const timer = setTimeout(() => started || recoverScript(name, "it is very slow"), SILENCE_MS);
    const link = document.createElement("link");
    /** @param {Event} event */
    function ended({ type }) {
        clearTimeout(timer);
        if (type === "error") recoverScript(name, "the browser could not load it");
        else if (!lacking.get(name)?.includes("damaged")) note(name);
    }
    for (const type of ["load", "error"]) link.addEventListener(type, ended);
    document.head.append(Object.assign(link, { rel: "modulepreload", href: name }));
}

async function start() {
    SCRIPTS.forEach(watchScript);
    setTimeout(() => { impatient = true; showLacking(); }, PATIENCE_MS);
    const wasm = untilItComes(WASM, (cause) => note(WASM, cause)).finally(() => note(WASM));

    // Only from a script element does a syntax error come with the name of its file.
    addEventListener("error", ({ filename }) => {
        const name = SCRIPTS.find((script) => filename.endsWith(`/${script}`));
        if (name && !started) recoverScript(name, "it came damaged");
    });
    const script = Object.assign(document.createElement("script"), { type: "module" });
    await new Promise((onload) =>
        document.head.append(Object.assign(script, { src: "main.js", onload })));
    const main = await import("./main.js").catch(() => null);
    if (!main) return; // and the file at fault has been named

    const given = { assets: ASSETS, wasm: await wasm, download, untilItComes, tryNow, showTrouble };
    started = true;
    showTrouble("");
    await main.run(given);
}

// Or else the browser would leave the page, to show the file.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

start().catch((error) => {
    for (const panel of document.querySelectorAll("nav, .card")) panel.setAttribute("inert", "");
    part("loading").hidden = true;
    showTrouble(`The scene has stopped: ${Object(error).message}.`);
});

export {};
