// Stands in for a header of Android's C library, which FlatBuffers includes and can do without.
#pragma once
