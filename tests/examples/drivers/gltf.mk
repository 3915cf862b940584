# The gltf example, played frame by frame. Read after examples/Makefile, in its folder.
WATCHED = SDL_CreateWindow SDL_GL_DeleteContext SDL_GL_SwapWindow glGenTextures glDeleteTextures \
    glTexImage2D glMapBufferRange glDrawElementsBaseVertex glFenceSync glClientWaitSync

$(BUILD)/scripted_gltf: ../tests/examples/drivers/events.c ../tests/examples/drivers/gpu.c $(GLTF)
	@$(call gltf_program,-DSDL_PollEvent=scripted_event $(foreach call,$(WATCHED),-D$(call)=watched_$(call)))
