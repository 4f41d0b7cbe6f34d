cmake_minimum_required(VERSION 3.25)
project(t5spec_kernels LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# The arithmetic, which needs neither Python nor MLX.
add_library(arithmetic STATIC
  attention.cpp dense.cpp dispatch.cpp encodings.cpp key_values.cpp matrix.cpp memory.cpp
  product.cpp screened.cpp sparse.cpp threads.cpp training/passes.cpp)
find_package(Threads REQUIRED)
target_link_libraries(arithmetic PUBLIC Threads::Threads)

function(add_isa name)
  add_library(${name} OBJECT simd/routines.cpp)
  target_compile_definitions(${name} PRIVATE T5SPEC_ISA=${name})
  target_compile_options(${name} PRIVATE -O3 -ffp-contract=off -fno-math-errno ${ARGN})
  target_sources(arithmetic PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_isa(avx2 -mavx2 -mfma)
  add_isa(avx2_vnni -mavx2 -mfma -mavxvnni)
  set(AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
  add_isa(avx512 ${AVX512})
  add_isa(avx512_vnni ${AVX512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass loads a tile's inputs so early that its sums spill.
  set(NEON -DT5SPEC_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_isa(neon ${NEON})
  add_isa(neon_dot ${NEON} -march=armv8.2-a+dotprod)
endif()

if(NOT SKBUILD)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m mlx --cmake-dir
  OUTPUT_VARIABLE MLX_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(MLX CONFIG REQUIRED)

# The domain makes MLX's Python arrays and ours one type. Installing strips the symbols, if asked to.
nanobind_add_module(native NB_STATIC NOMINSIZE NOSTRIP NB_DOMAIN mlx
  module.cpp ops.cpp primitive.cpp training/ops.cpp)
target_link_libraries(native PRIVATE arithmetic mlx)
set_target_properties(native PROPERTIES INSTALL_RPATH "$ORIGIN/../mlx/lib")

file(GLOB_RECURSE SOURCES *.cpp *.h)
foreach(source IN LISTS SOURCES)
  file(READ ${source} text)
  string(SHA1 DIGEST "${DIGEST}${text}")
endforeach()
configure_file(build_info.py.in __init__.py)
install(TARGETS native LIBRARY DESTINATION t5spec_kernels)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/__init__.py" DESTINATION t5spec_kernels)
