// Gives the phase of a spectrum its true sign where the imaginary part is exactly zero.
//
// PyTorch exports atan2(y, x) as atan(y / x), with pi added for a negative x if y > 0, and else
// taken away. So y = 0 gives -pi, where atan2 gives pi. A real signal's lowest and highest
// frequencies have just that y. A vocoder that reads the phase, such as Kokoro, then sounds wrong.
// Engines that transform in float32 leave noise of either sign there, and are right about half the
// time.
#pragma once

#include "passes/passes.h"

namespace falconet {

void restore_atan2(Program& program, const PassContext& context);

}  // namespace falconet
