# `make race`: the tests of the device and team layers, and their threads, under ThreadSanitizer.
root := .
out := build/race
compiler := $(CXX) -O1 -g1 -fsanitize=thread

# Four threads a job, so that loops overlap on any machine. ThreadSanitizer cannot follow threads after a fork.
.PHONY: run
run: $(out)/race_tests
	OMP_NUM_THREADS=4 TSAN_OPTIONS=allocator_may_return_null=1 $< --gtest_brief=1 --gtest_filter='-*cuda:*Fork*'

include tests/objects.mk

$(out)/race_tests: $(call objects,src/device src/team src/io tests/cpp/main.cpp \
		$(wildcard tests/cpp/device* tests/cpp/team* tests/cpp/thread*))
	$(compiler) $^ -lgtest -o $@
