// The page's half of the source that answers later: one HTTP request for each fetch.

const TIMEOUT_MS = 30000;

/**
 * @param {(ticket: bigint, bytes: Uint8Array | null, error: string | null) => void} deliver
 * @param {() => number} delayMs an extra wait for each file, to make loading slow enough to watch
 */
export function createNetwork(deliver, delayMs) {
    /** @type {Map<bigint, AbortController>} */
    const underWay = new Map();

    /**
     * Null if there is no such file.
     * @param {string} path
     * @param {AbortSignal} signal
     */
    async function download(path, signal) {
        await new Promise((resolve) => setTimeout(resolve, delayMs()));
        const url = `assets/${path.split("/").map(encodeURIComponent).join("/")}`;
        const response = await fetch(url, { signal });
        if (response.status === 404) return null;
        if (!response.ok)
            throw new Error(`the server answered with HTTP status ${response.status}`);
        return new Uint8Array(await response.arrayBuffer());
    }

    return {
        /** @type {(ticket: bigint, path: string) => Promise<void>} */
        async fetch(ticket, path) {
            const control = new AbortController();
            const late = new Error(`no answer within ${TIMEOUT_MS / 1000} seconds`);
            const timer = setTimeout(() => control.abort(late), TIMEOUT_MS);
            underWay.set(ticket, control);
            try {
                deliver(ticket, await download(path, control.signal), null);
            } catch (error) {
                // The cache ignores an answer to a fetch that it has cancelled.
                const broke = error instanceof TypeError;
                deliver(ticket, null, broke ? "the connection failed" : Object(error).message);
            }
            clearTimeout(timer);
            underWay.delete(ticket);
        },

        /** @type {(ticket: bigint) => void} */
        cancel: (ticket) => underWay.get(ticket)?.abort(),
    };
}
