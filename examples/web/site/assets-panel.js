// The list of assets, and the budget that decides which of them stay.
import { byId, element, setText, sizeText } from "./dom.js";

/** @typedef {import("./engine.js").Asset} Asset */

const SMALLEST_SCALE = 65536; // bytes
const LINGER_MS = 2500; // an unloaded asset's row stays this long, so that it is seen to go

/** @param {Asset} asset */
function statusOf(asset) {
    return asset.state !== "ready" ? asset.state : asset.needed ? "held" : "cached";
}

/** @param {Asset} asset */
function holdersOf(asset) {
    const names = asset.holders.map((path) => path.slice(path.lastIndexOf("/") + 1)).sort();
    if (asset.refs) names.unshift(asset.refs > 1 ? `the level ×${asset.refs}` : "the level");
    return `held by ${names.join(", ") || "nobody"}`;
}

/** @param {(bytes: number) => void} setBudget */
export function createAssetsPanel(setBudget) {
    const list = byId("assets", HTMLElement);
    const slider = byId("budget", HTMLInputElement);
    /** @type {Map<string, {row: HTMLElement, seen: number}>} */
    const rows = new Map();

    function applyBudget() {
        const unlimited = slider.value === slider.max;
        const text = unlimited ? "no limit" : sizeText(slider.valueAsNumber);
        setBudget(unlimited ? 0 : Math.max(1, slider.valueAsNumber)); // 0 would mean none
        setText(byId("budget-text", HTMLElement), text);
        slider.setAttribute("aria-valuetext", text);
    }
    slider.addEventListener("input", applyBudget);
    applyBudget();

    /**
     * The slider and the bar behind it have one scale, which follows the assets.
     * @param {Asset[]} assets
     */
    function showBudget(assets) {
        const totals = { held: 0, cached: 0 };
        for (const asset of assets) totals[asset.needed ? "held" : "cached"] += asset.cost;
        const unlimited = slider.value === slider.max;
        const needed = Math.max(SMALLEST_SCALE, 1.1 * (totals.held + totals.cached));
        if (unlimited || needed > Number(slider.max))
            slider.max = String(2 ** Math.ceil(Math.log2(needed)));
        if (unlimited) slider.value = slider.max;
        for (const [kind, bytes] of Object.entries(totals)) {
            byId(`${kind}-bar`, HTMLElement).style.width = `${100 * bytes / Number(slider.max)}%`;
            setText(byId(`${kind}-bytes`, HTMLElement), sizeText(bytes));
        }
        byId("over-budget", HTMLElement).hidden = unlimited || totals.held <= slider.valueAsNumber;
    }

    /** @param {string} path */
    function addRow(path) {
        const row = element("li", "");
        row.dataset.path = path;
        row.append(element("span", "status"), element("span", "path", path),
            element("span", "cost"), element("span", "holders"));
        const next = [...rows.keys()].filter((other) => other > path).sort()[0];
        list.insertBefore(row, rows.get(next)?.row ?? null);
        return row;
    }

    /** @type {(assets: Asset[], now: number) => void} */
    return (assets, now) => {
        for (const asset of assets) {
            const row = rows.get(asset.path)?.row ?? addRow(asset.path);
            const [status, , cost, holders] = row.children;
            rows.set(asset.path, { row, seen: now });
            row.className = statusOf(asset);
            setText(status, statusOf(asset));
            setText(cost, asset.cost ? sizeText(asset.cost) : "");
            setText(holders, asset.state === "failed" ? asset.error : holdersOf(asset));
        }
        for (const [path, { row, seen }] of rows) {
            if (seen === now) continue;
            row.className = "unloaded";
            setText(row.children[0], "unloaded");
            if (now - seen < LINGER_MS) continue;
            row.remove();
            rows.delete(path);
        }
        showBudget(assets);
        setText(byId("asset-count", HTMLElement), `${assets.length} in the cache`);
        byId("retry", HTMLElement).hidden = !assets.some(({ state }) => state === "failed");
    };
}
