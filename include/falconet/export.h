// Marks what a shared build of the library exports.
#pragma once

#define FALCONET_API __attribute__((visibility("default")))
