// Prints the release of ONNX Runtime that the library stands for.
#include <stdio.h>

struct Base {
  const void* (*table)(unsigned version);
  const char* (*release)(void);
};

const struct Base* OrtGetApiBase(void);

int main(void) {
  return puts(OrtGetApiBase()->release()) < 0;
}
