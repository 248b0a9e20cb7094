# CMake wants a language enabled in the highest folder that links it, so the top level includes this.
