// The engine's calls in JavaScript's terms. ../page.h says what each does.
import createCore from "./engine-core.js";

/**
 * @typedef {{path: string, type: string, state: string, cost: number, refs: number,
 *            needed: boolean, error: string, holders: string[]}} Asset
 * @typedef {{address: number, size: number, label: string}} Block
 * @typedef {{assets: Asset[], blocks: Block[], used: number, capacity: number}} Snapshot
 * @typedef {{warning: (line: string) => void,
 *            fetch: (ticket: bigint, path: string) => void, cancel: (ticket: bigint) => void,
 *            progress: (done: number, total: number, fraction: number) => void}} Hooks
 * @typedef {Awaited<ReturnType<typeof startEngine>>} Engine
 */

export const LEVELS = { desert: 0, village: 1, gallery: 2 };
const STATES = ["none", "loading", "ready", "failed", "cancelled"];

/**
 * @param {Uint8Array} wasmBinary
 * @param {Hooks} hooks
 */
export async function startEngine(wasmBinary, hooks) {
    /** @returns {Snapshot} */
    const empty = () => ({ assets: [], blocks: [], used: 0, capacity: 0 });
    let snapshot = empty();
    /** @type {string[]} */
    let files = [];
    let outOfMemory = false;
    /** @type {(error: string) => void} */
    let onMounted = () => {};
    /** @type {(pointer: number) => string} */
    const text = (pointer) => core.UTF8ToString(pointer);

    /** @type {Record<string, (...values: any[]) => void>} */
    const page = {
        log: (line) => console.info(text(line)),
        fetch: (ticket, path) => hooks.fetch(ticket, text(path)),
        cancel: hooks.cancel,
        progress: hooks.progress,
        file: (path) => files.push(text(path)),
        mounted: (error) => onMounted(text(error)),
        asset: (path, type, state, cost, refs, needed, error) => snapshot.assets.push({
            path: text(path), type: text(type), state: STATES[state], cost, refs,
            needed: Boolean(needed), error: text(error), holders: [],
        }),
        holder: (path) => snapshot.assets[snapshot.assets.length - 1].holders.push(text(path)),
        block: (address, size, label) =>
            snapshot.blocks.push({ address, size, label: text(label) }),
        totals: (used, capacity) => Object.assign(snapshot, { used, capacity }),
    };
    const core = await createCore({ page, wasmBinary, print: () => {}, printErr: hooks.warning });
    if (!core._web_start()) throw new Error("the engine ran out of memory");

    /**
     * Copies bytes into the engine's heap. 0 if there is no room.
     * @param {Uint8Array} bytes
     * @returns {number}
     */
    function copyIn(bytes) {
        const pointer = core._web_buffer(bytes.length);
        if (pointer) core.HEAPU8.set(bytes, pointer);
        return pointer;
    }

    /**
     * Settles when a change of mounts has ended. One may be under way at a time.
     * @param {string} refusal
     * @returns {Promise<void>}
     */
    function changeEnds(refusal) {
        return new Promise((resolve, reject) => {
            onMounted = (error) => error ? reject(new Error(error)) : resolve();
            if (refusal) onMounted(refusal);
        });
    }

    return {
        /** @type {(level: number) => void} */
        enter(level) {
            outOfMemory ||= !core._web_enter(level); // which the next frame tells
        },
        /** @type {(yaw: number, pitch: number, zoom: number) => void} */
        turn: core._web_turn,
        /** @type {(x: number, y: number) => void} */
        click: core._web_click,
        /** @type {(bytes: number) => void} */
        setBudget: core._web_set_budget,
        /** @type {() => void} */
        retry: core._web_retry,

        /** @type {(seconds: number, width: number, height: number) => ImageData} */
        frame(seconds, width, height) {
            const pixels = core._web_frame(seconds, width, height);
            if (!pixels || outOfMemory) throw new Error("the engine ran out of memory");
            const bytes = new Uint8ClampedArray(core.HEAPU8.buffer, pixels, 4 * width * height);
            return new ImageData(bytes, width, height);
        },

        /** @type {(ticket: bigint, bytes: Uint8Array | null, error: string | null) => void} */
        deliver(ticket, bytes, error) {
            const pointer = bytes ? copyIn(bytes) : 0;
            core.ccall("web_deliver", null, ["number", "number", "number", "string"],
                [ticket, pointer, pointer && bytes?.length,
                 bytes && !pointer ? "out of memory" : error]);
        },

        /** @type {(name: string, bytes: Uint8Array) => {files: string[], error: string}} */
        list(name, bytes) {
            const pointer = copyIn(bytes);
            files = [];
            const error = !pointer ? "out of memory" : core.ccall("web_list", "string",
                ["string", "number", "number"], [name, pointer, bytes.length]);
            return { files, error };
        },

        /**
         * @param {{name: string, inner: string, prefix: string}} zip
         * @param {Uint8Array} bytes
         * @param {boolean} again
         */
        mount({ name, inner, prefix }, bytes, again) {
            const pointer = copyIn(bytes);
            return changeEnds(!pointer ? "out of memory" : core.ccall("web_mount", "string",
                ["string", "string", "string", "boolean", "number", "number"],
                [name, inner || null, prefix || null, again, pointer, bytes.length]));
        },

        /** @type {(name: string) => Promise<void>} */
        unmount: (name) => changeEnds(core.ccall("web_unmount", "string", ["string"], [name])),

        inspect() {
            snapshot = empty();
            core._web_inspect();
            return snapshot;
        },
    };
}
