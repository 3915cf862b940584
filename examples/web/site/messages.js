// The one place that decides what the visitor is told, in which words, and where. The other parts
// only say what happened.
//
//     On the scene   what is still going on: loading, and files that the network has not brought
//     In a notice    the outcome of each thing that the visitor did, and files that are broken
//     In the log     every outcome and every failure, to be read later
import { byId, setText, sizeText, someOf } from "./dom.js";
import { clearNotices, createNotice, log } from "./notices.js";

/**
 * @typedef {import("./network.js").Failure} Failure
 * @typedef {import("./zip-plan.js").Plan} Plan
 * @typedef {{kind: "added", plan: Plan, again: boolean, seen: boolean}} Added
 * @typedef {Added | {kind: "removed" | "empty" | "no ZIP" | "cut short" | "no files"}
 *     | {kind: "too large", limit: number} | {kind: "useless", files: string[], names: string[]}
 *     | {kind: "failed", cause: string} | {kind: "waiting", failure: Failure}} Outcome
 * @typedef {[import("./notices.js").Tone, string]} Message
 * @typedef {ReturnType<typeof createMessages>} Messages
 */

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The cache's errors are written for a programmer. This keeps the cause, and the file too, unless
 * the visitor already sees its name.
 * @param {string} error
 * @param {string} [seen]
 */
export function plainCause(error, seen) {
    return error.replace(/^(assetcache: )?cannot (un)?mount ".*?": /, "")
        .replace(/^[^"]*"(.*?)" failed: /, (_, path) => path === seen ? "" : `${path}: `)
        .replace(/no such file.*/s, "it is missing");
}

/** @type {(name: string, added: Added) => Message} */
function addedMessage(name, { plan, again, seen }) {
    const { models, replaced, supplied, unused } = plan;
    const paths = replaced.map(({ path, zip }) => zip ? `${path} of ${zip}` : path);
    const deeds = [
        models.length && `adds ${counted(models.length, "model")} to “Your models”`,
        replaced.length && `replaces ${someOf(paths)}`,
        supplied.length && `supplies the missing ${someOf(supplied)}`,
    ];
    const remarks = [
        again && "It takes the place of the earlier ZIP of that name.",
        replaced.length && !seen && "To see the replacement, go to a level that uses it.",
        unused.length && `The scene has no use for ${someOf(unused)}.`,
    ].filter(Boolean);
    const surprising = remarks.length || replaced.some(({ zip }) => zip);
    return [surprising ? "warning" : "good",
        [`${name} ${deeds.filter(Boolean).join(", and ")}.`, ...remarks].join(" ")];
}

/** @type {(name: string, action: "add" | "remove", outcome: Outcome) => Message} */
function zipMessage(name, action, outcome) {
    const done = action === "add" ? "added" : "removed";
    /** @type {(why: string) => Message} */
    const refused = (why) => ["bad", `${name} was not ${done}: ${why}.`];
    switch (outcome.kind) {
    case "added": return addedMessage(name, outcome);
    case "removed": return ["good", `${name} was removed.`];
    case "empty": return refused("it is empty, unreadable or a folder. Zip a folder first");
    case "too large": return refused(`it is over ${sizeText(outcome.limit)}`);
    case "no ZIP": return refused("it is not a ZIP file. Zip your files first");
    case "cut short": return refused("it is cut short. Download it or zip it again");
    case "no files": return refused("there are no files in it");
    case "failed": return refused(plainCause(outcome.cause));
    case "useless":
        return refused(`it has no OBJ model, and replaces nothing, since the scene has no ${
            someOf(outcome.files, "or")}. These names would work: ${outcome.names.join(", ")}`);
    case "waiting":
        return ["warning", `${name} will be ${done} as soon as ${
            outcome.failure.path} can be downloaded: ${outcome.failure.cause}.`];
    }
}

/** @param {import("./start.js").Start} start */
export function createMessages({ showTrouble, tryNow }) {
    const brokenNotice = createNotice();
    /** @type {Map<string, string>} each failed asset of the level, as the log last told of it */
    let logged = new Map();
    let brokenShown = "";

    /** @param {Failure[]} failures */
    function showUndelivered(failures) {
        const cause = failures[0]?.cause;
        const same = failures.filter((other) => other.cause === cause).map(({ path }) => path);
        const rest = failures.length - same.length;
        const more = rest ? ` The log names ${counted(rest, "other file")} too.` : "";
        showTrouble(cause ? `Could not download ${someOf(same, "and", 2)}: ${cause}.${more
        } Pink stands in for what is missing, and the page keeps trying.` : "", tryNow);
    }

    /** @param {string[]} causes */
    function showBroken(causes) {
        const more = causes.length > 1 ? ` The log names ${causes.length - 1} more.` : "";
        const text = causes.length ? `Pink stands in for ${causes[0]}.${more}` : "";
        if (!text) brokenNotice.hide();
        else if (text !== brokenShown) brokenNotice.show("warning", text);
        brokenShown = text;
    }

    return {
        /** The visitor has moved on, so the last action's outcomes are left to the log. */
        newAction: clearNotices,

        noFile: () => createNotice().show("bad", "That is not a file. Drop a ZIP from your disk."),

        /** @type {(name: string, action: "add" | "remove") => (outcome: Outcome) => void} */
        zipBegun(name, action) {
            const notice = createNotice();
            notice.show("busy", `${action === "add" ? "Adding" : "Removing"} ${name}…`);
            return (outcome) => {
                const message = zipMessage(name, action, outcome);
                notice.show(...message);
                log(...message);
            };
        },

        /** @type {(line: string) => void} what the engine prints, such as a model's flaw */
        warning: (line) => log("warning", line.replace(/^scene: /, "")),

        /** @type {(done: number, total: number, fraction: number, slow: string[]) => void} */
        progress(done, total, fraction, slow) {
            const waiting = slow.length ? `. Waiting for ${someOf(slow, "and", 2)}` : "";
            byId("loading", HTMLElement).hidden = done === total;
            byId("progress", HTMLProgressElement).value = fraction;
            setText(byId("progress-text", HTMLElement), `Loaded ${done} of ${total}${waiting}`);
        },

        /**
         * @param {import("./engine.js").Asset[]} assets
         * @param {(asset: import("./engine.js").Asset) => Failure | undefined} downloadFailure
         */
        levelIs(assets, downloadFailure) {
            const now = new Map(), undelivered = [], broken = [];
            for (const asset of assets.filter(({ needed }) => needed)) {
                const { path, state, error } = asset;
                if (state === "ready" && logged.has(path)) log("good", `${path} has loaded now.`);
                if (state !== "failed") {
                    if (state === "loading" && logged.has(path)) now.set(path, logged.get(path));
                    continue;
                }
                const failure = downloadFailure(asset);
                const cause = `${path}: ${plainCause(error, path)}`;
                if (failure) undelivered.push(failure);
                else broken.push(cause);
                now.set(path, cause);
                if (logged.get(path) !== cause) log("bad", `${cause}.`);
            }
            logged = now;
            showUndelivered(undelivered);
            showBroken(broken);
        },
    };
}
