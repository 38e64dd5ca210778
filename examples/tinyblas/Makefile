CFLAGS ?= -O2 -Wall -Wextra

all: build/libtinyblas.so build/test_main_blas_ct build/test_main_blas_rt

build/libtinyblas.so: $(wildcard src/*)
	mkdir -p build
	$(CC) $(CFLAGS) -fPIC -shared -o $@ src/*.c

# One source, two binaries: ct is linked to the library, and rt opens it at run time.
build/test_main_blas_ct: tests/blas_test.cpp build/libtinyblas.so
	$(CXX) -Isrc -o $@ $< -Lbuild -ltinyblas -Wl,-rpath,'$$ORIGIN' -lgtest_main -lgtest -pthread

build/test_main_blas_rt: tests/blas_test.cpp build/libtinyblas.so
	$(CXX) -Isrc -DCALL_RT_API -o $@ $< -Wl,-rpath,'$$ORIGIN' -lgtest_main -lgtest -pthread -ldl
