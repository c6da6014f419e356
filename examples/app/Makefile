# The same app without CMake. pkg-config must find foldsmith.pc.
ROCM_PATH ?= /opt/rocm
FOLDSMITH ?= $(shell pkg-config --variable=foldsmith foldsmith)

CPPFLAGS += -Igenerated $(shell pkg-config --cflags foldsmith)
CPPFLAGS += -D__HIP_PLATFORM_AMD__ -isystem $(ROCM_PATH)/include
LDFLAGS += -Wl,-rpath,$(shell pkg-config --variable=libdir foldsmith)
LDLIBS += $(shell pkg-config --libs foldsmith) -L$(ROCM_PATH)/lib -lamdhip64 -lm

app: main.o generated/decoder.o
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

main.o generated/decoder.o: generated/decoder.h

# One run makes all three. Those whose bytes stay the same keep their timestamps, so nothing is
# recompiled for them.
generated/decoder.c generated/decoder.h generated/decoder.fatbin &: decoder.toml
	$(FOLDSMITH) build $< -o generated --depfile generated/decoder.d

-include generated/decoder.d
