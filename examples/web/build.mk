# make web                builds the page into build/web, and serves it on this machine alone
# make build/web/done     only builds it. The folder is plain files, for any static host.
PORT ?= 8000
WEB_FLAGS ?= -O2

# Only stb_image may come from the system's headers, so it gets a folder of its own.
WEB_STB = $(filter %/stb/stb_image.h,$(shell $(CC) -include stb/stb_image.h -M -x c /dev/null 2>/dev/null))
WEB_SOURCES = $(wildcard web/*.c) $(filter-out %/png.c,$(ENGINE_SOURCES))
WEB_INCLUDE = $(BUILD)/web-include
WEB_SCRIPTS = $(filter-out %/start.js,$(wildcard web/site/*.js))
WEB_ASSETS = $(sort $(patsubst scene/assets/%,%,$(wildcard scene/assets/*/*)))

$(BUILD)/web-engine.o: $(WEB_SOURCES) $(ENGINE_HEADERS) web/page.h web/build.mk
	@command -v emcc >/dev/null || { echo "the web page needs Emscripten's emcc"; exit 1; }
	@mkdir -p $(WEB_INCLUDE)/stb $(if $(WEB_STB),&& cp $(WEB_STB) $(WEB_INCLUDE)/stb)
	@emcc -std=c99 $(WARNINGS) $(WEB_FLAGS) -I.. -DASSETCACHE_NO_OS -r -o $@ $(WEB_SOURCES) \
	    $(if $(WEB_STB),-DHAVE_STB_IMAGE -isystem $(WEB_INCLUDE))

# A link at -O2 would run wasm-opt, and conda-forge's is too old for its own Emscripten 4.0.9. With
# another Emscripten, WEB_LINK_FLAGS=-O2 makes the files smaller.
# Debian's emcc keeps its Node modules in NODE_PATH, where a Node from elsewhere does not look.
$(BUILD)/web/engine-core.js: export NODE_PATH ?= /usr/share/nodejs
$(BUILD)/web/engine-core.js: $(BUILD)/web-engine.o web/imports.js
	@mkdir -p $(@D)
	@emcc -O1 $(WEB_LINK_FLAGS) -o $@ $< --js-library web/imports.js \
	    --no-entry -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=web -sFILESYSTEM=0 -sWASM_BIGINT \
	    -sALLOW_MEMORY_GROWTH -sTOTAL_STACK=1MB -sEXPORTED_RUNTIME_METHODS=ccall,UTF8ToString,HEAPU8

$(BUILD)/web/done: $(BUILD)/web/engine-core.js $(wildcard web/site/* scene/assets/*/*)
	@cp -R $(WEB_SCRIPTS) scene/assets $(@D)
	@sed -e '/style.css: build.mk/r web/site/style.css' -e '/start.js: build.mk/r web/site/start.js' \
	    web/site/index.html | sed -e 's|@SCRIPTS@|engine-core.js $(notdir $(WEB_SCRIPTS))|' \
	    -e 's|@ASSETS@|$(WEB_ASSETS)|' >$(@D)/index.html
	@touch $@

.PHONY: web
web: $(BUILD)/web/done
	@python3 -u -m http.server --bind 127.0.0.1 --directory $(BUILD)/web $(PORT)
