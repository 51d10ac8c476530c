// Gives `Microkernel`, the integer arithmetic of the instruction set that is being compiled.
//
// The INTEGERS argument of its row in kernels/CMakeLists.txt names the header. portable.h shows the
// members that it needs.
#pragma once

#include FALCONET_INTEGERS
