// The page's half of the source that answers later: one HTTP request for each fetch. A file that
// fails is answered with its error at once, so that nothing waits for it, and is then tried again
// until it comes.

const SLOW_MS = 3000, AGAIN_MS = 500;

/**
 * @typedef {{path: string, cause: string, trying: boolean, back: Promise<void>}} Failure
 *     `back` is the moment when the file can be fetched again.
 * @typedef {ReturnType<typeof createNetwork>} Network
 */

/**
 * @param {import("./start.js").Start} start
 * @param {{deliver: (ticket: bigint, bytes: Uint8Array | null, error: string | null) => void,
 *          cameBack: () => void, delayMs: () => number}} hooks delayMs is an extra wait for each
 *     file, to make loading slow enough to watch
 */
export function createNetwork(start, hooks) {
    /** @type {Map<bigint, {path: string, control: AbortController, slow: boolean}>} */
    const underWay = new Map();
    /** @type {Map<string, Failure>} each file's last */
    const failing = new Map();
    /** @type {Map<string, Failure>} */
    const recent = new Map();
    /** @type {Set<string>} the errors that the engine was given: any other is the file's own */
    const causes = new Set();

    /** @type {(path: string) => string | undefined} as the site spells it, if it has that file */
    const onSite = (path) => start.assets.find((own) => own.toLowerCase() === path.toLowerCase());

    /** @type {(path: string, cause: string) => void} */
    function keepTrying(path, cause) {
        const old = failing.get(path);
        /** @type {Failure} */
        const failure = old?.trying ? old : {
            path, cause, trying: true,
            back: new Promise((resolve) => setTimeout(resolve, AGAIN_MS))
                .then(() => start.untilItComes(`assets/${path}`, (next) => failure.cause = next))
                .then(() => {
                    failure.trying = false;
                    hooks.cameBack();
                }),
        };
        failing.set(path, failure);
        recent.set(path, failure);
        causes.add(cause);
    }

    return {
        /** @type {(ticket: bigint, wanted: string) => Promise<void>} */
        async fetch(ticket, wanted) {
            const path = onSite(wanted); // so no name from a visitor's ZIP leaves the browser
            if (!path) return queueMicrotask(() => hooks.deliver(ticket, null, null));
            const request = { path, control: new AbortController(), slow: false };
            underWay.set(ticket, request);
            setTimeout(() => { request.slow = true; }, SLOW_MS);
            await new Promise((resolve) => setTimeout(resolve, hooks.delayMs()));
            const answer = await start.download(`assets/${path}`, request.control)
                .catch((error) => String(error.message));
            if (!underWay.delete(ticket)) return; // it was cancelled
            if (typeof answer === "string") {
                keepTrying(path, answer);
                hooks.deliver(ticket, null, answer);
            } else {
                hooks.deliver(ticket, answer, null);
            }
        },

        /** @type {(ticket: bigint) => void} */
        cancel(ticket) {
            underWay.get(ticket)?.control.abort();
            underWay.delete(ticket);
        },

        /** @type {(asset: import("./engine.js").Asset) => Failure | undefined} */
        failureOf({ path, error }) {
            const isOurs = [...causes].some((cause) => error.includes(cause));
            return isOurs ? failing.get(onSite(path) ?? "") : undefined;
        },

        /** The downloads that have failed since the last call. */
        takeFailures() {
            const failures = [...recent.values()];
            recent.clear();
            return failures;
        },

        slowPaths: () => [...underWay.values()].filter(({ slow }) => slow).map(({ path }) => path),
    };
}
