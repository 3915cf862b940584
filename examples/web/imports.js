// Emscripten links this in: each page_ function of page.h calls the page's function of that name.
// site/engine.js has those.

for (const name of ["log", "fetch", "cancel", "progress", "file", "mounted", "asset", "holder",
                    "block", "totals"]) {
    mergeInto(LibraryManager.library, {
        [`page_${name}`]: `function () { Module["page"]["${name}"].apply(null, arguments); }`,
    });
}
