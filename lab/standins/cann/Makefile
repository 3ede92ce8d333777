# Used like the vendor's: make MPI_HOME=... ASCEND_DIR=...
include release.mk

all: $(PROGRAMS:%=bin/%_test)

# One program serves every collective, and tells them apart by its name.
bin/%_test: hccl_test
	@mkdir -p bin
	cp $< $@

hccl_test: hccl_test.cc options.h node.h
	g++ -std=c++11 -Wall -s -DNEW=$(NEW) $< -I$(MPI_HOME)/include -o $@ \
		-L$(ASCEND_DIR)/lib64 -lhccl -L$(MPI_HOME)/lib -lmpi
