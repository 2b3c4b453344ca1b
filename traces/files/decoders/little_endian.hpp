// Binary traces are little-endian, whatever the host is.
#pragma once

#include <algorithm>
#include <cstring>

namespace waylab {

template <class Number>
Number little_endian(const char* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  std::reverse(reinterpret_cast<char*>(&number), reinterpret_cast<char*>(&number + 1));
#endif
  return number;
}

}  // namespace waylab
