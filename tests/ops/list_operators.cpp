// Prints the operator table, a line each with tabs, for scripts/document_operators.py.
#include <iostream>

#include "ops/operator.h"

int main() {
  for (const falconet::Operator& entry : falconet::all_operators()) {
    std::cout << entry.domain << '\t' << entry.name << '\t' << entry.limits << '\n';
  }
}
