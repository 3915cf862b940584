// What a ZIP would do to the scene, judged by the names of its files.

/**
 * @typedef {{name: string, inner: string, prefix: string, files: string[], models: string[],
 *            replaced: {path: string, zip?: string}[], supplied: string[],
 *            unused: string[]}} Plan
 * inner and prefix are as in AssetMountDesc, and the paths are as the cache will see them. A file
 * that is replaced is the scene's own, unless an earlier `zip` has it.
 */

/** @type {(path: string) => string} the cache ignores case, and how an accent is stored */
export const keyOf = (path) => path.normalize().replace(/[A-Z]/g, (c) => c.toLowerCase());

/** @type {(paths: string[]) => (path: string) => boolean} */
export function among(paths) {
    const keys = new Set(paths.map(keyOf));
    return (path) => keys.has(keyOf(path));
}

/** @type {(path: string) => boolean} */
export const isModel = (path) => /\.obj$/i.test(path);

/**
 * Why a file that the engine could not list is no use, if its bytes show that.
 * @param {Uint8Array} bytes
 */
export function flawOf(bytes) {
    const END_RECORD = 22, LONGEST_COMMENT = 65535;
    const text = (/** @type {Uint8Array} */ part) => new TextDecoder("latin1").decode(part);
    if (!"PK".startsWith(text(bytes.subarray(0, 2)))) return "no ZIP";
    const tail = text(bytes.subarray(-END_RECORD - LONGEST_COMMENT));
    return tail.slice(0, 4 - END_RECORD).includes("PK\x05\x06") ? null : "cut short";
}

/**
 * @param {string} name
 * @param {string[]} listed the ZIP's files
 * @param {{scene: string[], missing: string[], zips: Plan[]}} now the site's files, those that a
 *     model names in vain, and the other ZIPs from the bottom up
 * @returns {Plan}
 */
export function planZip(name, listed, now) {
    let files = listed.filter((path) => !/(^|\/)(\.|Thumbs\.db$|desktop\.ini$)/i.test(path));
    const inScene = among(now.scene), isMissing = among(now.missing);
    const owners = new Map(now.zips.flatMap((zip) => zip.files.map((p) => [keyOf(p), zip.name])));
    const inZip = (/** @type {string} */ path) => owners.has(keyOf(path));
    const isReplacement = (/** @type {string} */ path) => inScene(path) || inZip(path);
    const isWanted = (/** @type {string} */ path) => isReplacement(path) || isMissing(path);

    // Zipping a folder puts that folder around its files.
    const top = files[0]?.split("/")[0] ?? "";
    const wrapped = files.every((path) => path.startsWith(`${top}/`))
        && !now.scene.some((path) => path.startsWith(`${keyOf(top)}/`)) && !files.some(isWanted);
    const inner = wrapped ? top : "";
    if (inner) files = files.map((path) => path.slice(inner.length + 1));

    // Many exports are called model.obj. A folder of its own keeps one from hiding another.
    const apart = files.some(isModel) && files.some(inZip) && !files.some(inScene);
    const prefix = apart ? name.replace(/^\.|[\\:\p{Cc}]/gu, "_") : "";
    if (prefix) files = files.map((path) => `${prefix}/${path}`);

    // Only a model or its materials can name a further file.
    const mayNameOthers = files.some((path) => /\.(obj|mtl)$/i.test(path));
    return {
        name, inner, prefix, files,
        models: files.filter((path) => isModel(path) && !inScene(path)),
        replaced: files.filter(isReplacement)
            .map((path) => ({ path, zip: owners.get(keyOf(path)) })),
        supplied: files.filter((path) => isMissing(path) && !isReplacement(path)),
        unused: mayNameOthers ? [] : files.filter((path) => !isWanted(path)),
    };
}

/**
 * The scene's files that these were most likely meant to replace: those with such a name, then
 * those in such a folder. With neither, all of them.
 * @param {string[]} files
 * @param {string[]} scene
 */
export function namesThatWork(files, scene) {
    /** @type {(partOf: (path: string) => string) => string[]} */
    function alike(partOf) {
        const isTheirs = among(files.map(partOf));
        return scene.filter((path) => isTheirs(partOf(path)));
    }
    const near = [...alike((path) => path.replace(/^.*\/|\.[^./]*$/g, "")),
        ...alike((path) => path.replace(/[^/]*$/, ""))];
    return near.length ? [...new Set(near)] : scene;
}
