// What each layer's bindings.cpp shares.
#pragma once

#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace waylab {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(values.size(), values.data());
}

// Applies a function to each of an array of addresses.
template <class Result, class Function>
Array<Result> map_addresses(const Array<uint64_t>& addresses, Function function) {
  Array<Result> results(addresses.size());
  std::transform(addresses.data(), addresses.data() + addresses.size(), results.mutable_data(),
                 function);
  return results;
}

void bind_models(py::module_& module);
void bind_traces(py::module_& module);
void bind_sim(py::module_& module);
void bind_host(py::module_& module);

}  // namespace waylab
