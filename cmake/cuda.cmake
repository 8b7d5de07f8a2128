# Looks for NVIDIA's toolkit, and sets TEMPER_HAS_CUDA. No program links its libraries, which take
# long to load: the back end opens them on first use.
option(TEMPER_CUDA "Build the CUDA back end if the toolkit and cuDNN are found" ON)

# A system package puts cuDNN's headers beside those of the host's libc, which do not suit our
# toolchain. This fills `folder` with links to cuDNN's headers only.
function(temper_link_cudnn_headers folder)
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder})
  file(REAL_PATH ${TEMPER_CUDNN_INCLUDE}/cudnn.h header)
  cmake_path(GET header PARENT_PATH resolved)
  file(GLOB headers ${resolved}/cudnn*.h)
  file(GLOB preferred ${TEMPER_CUDNN_INCLUDE}/cudnn*.h)
  foreach(header IN LISTS headers preferred)
    cmake_path(GET header FILENAME name)
    file(CREATE_LINK ${header} ${folder}/${name} SYMBOLIC)
  endforeach()
endfunction()

# Sets `problem` to why our compiler, given `options`, or nvcc cannot build the back end. It is
# empty if both can.
function(temper_try_cuda options problem)
  try_compile(compiles SOURCE_FROM_CONTENT trial.cc [[
    #include <cublas_v2.h>
    #include <cuda_runtime_api.h>
    #include <cudnn.h>
    #include <cstdlib>
    static_assert(CUDART_VERSION / 1000 == 13, "expected the headers of CUDA 13");
    static_assert(CUDNN_MAJOR == 9, "expected the headers of cuDNN 9");
    int main() {}
    ]] COMPILE_DEFINITIONS ${options} OUTPUT_VARIABLE output NO_CACHE)
  if(compiles)
    set(trial ${PROJECT_BINARY_DIR}/cuda/trial.cu)
    file(WRITE ${trial} "__global__ void Trial() {}\n")
    execute_process(COMMAND ${TEMPER_NVCC} -ccbin ${TEMPER_CUDA_HOST_COMPILER} -std=c++20 -ptx
                            ${trial} -o ${trial}.ptx
                    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(status EQUAL 0)
      set(${problem} "" PARENT_SCOPE)
      return()
    endif()
  endif()
  set(${problem} "a trial compilation failed:\n${output}" PARENT_SCOPE)
endfunction()

set(TEMPER_HAS_CUDA OFF)
# FindCUDAToolkit fails with our toolchain, whose system root has no librt.
find_program(TEMPER_NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TEMPER_CUDA AND TEMPER_NVCC)
  file(REAL_PATH ${TEMPER_NVCC} nvcc)
  cmake_path(SET toolkit NORMALIZE ${nvcc}/../..)
  find_path(TEMPER_CUBLAS_INCLUDE cublas_v2.h HINTS ${toolkit}include)
  find_path(TEMPER_CUDNN_INCLUDE cudnn.h HINTS ${toolkit}include PATHS /usr/include/x86_64-linux-gnu)
  find_library(TEMPER_CUDART libcudart.so.13 HINTS ${toolkit}lib64 PATHS /usr/lib/x86_64-linux-gnu)
  find_library(TEMPER_CUDNN libcudnn.so.9 HINTS ${toolkit}lib64
               PATHS /usr/lib/x86_64-linux-gnu /usr/lib64)
  find_program(TEMPER_CUDA_HOST_COMPILER g++ PATHS /usr/bin NO_DEFAULT_PATH
               DOC "For nvcc, which refuses our Clang")
  if(TEMPER_CUBLAS_INCLUDE AND TEMPER_CUDNN_INCLUDE AND TEMPER_CUDART AND TEMPER_CUDNN
     AND TEMPER_CUDA_HOST_COMPILER)
    temper_link_cudnn_headers(${PROJECT_BINARY_DIR}/cuda/include)
    set(cuda_includes -isystem${PROJECT_BINARY_DIR}/cuda/include)
    if(EXISTS ${TEMPER_CUBLAS_INCLUDE}/stdio.h)
      # The toolkit is a system package too. The toolchain's own libc must be found first.
      list(APPEND cuda_includes -idirafter${TEMPER_CUBLAS_INCLUDE})
    else()
      list(APPEND cuda_includes -isystem${TEMPER_CUBLAS_INCLUDE})
    endif()
    temper_try_cuda("${cuda_includes}" cuda_problem)
    if(cuda_problem STREQUAL "")
      set(TEMPER_HAS_CUDA ON)
    else()
      message(WARNING "The CUDA back end is left out, and -DTEMPER_CUDA=OFF would not try it. "
                      "CUDA and cuDNN were found, but ${cuda_problem}")
    endif()
  endif()
endif()
message(STATUS "CUDA back end: ${TEMPER_HAS_CUDA}")
if(NOT TEMPER_HAS_CUDA)
  return()
endif()

# The folders in which programs look for NVIDIA's libraries. The system's library folder is left
# out: the loader searches it anyway, and its other libraries must not hide the toolchain's.
set(TEMPER_CUDA_LIBRARIES "")
foreach(library ${TEMPER_CUDART} ${TEMPER_CUDNN})
  cmake_path(GET library PARENT_PATH folder)
  if(NOT EXISTS ${folder}/libc.so.6 AND NOT folder IN_LIST TEMPER_CUDA_LIBRARIES)
    list(APPEND TEMPER_CUDA_LIBRARIES ${folder})
  endif()
endforeach()
list(APPEND CMAKE_BUILD_RPATH ${TEMPER_CUDA_LIBRARIES})
temper_pch(cuda HEADERS <cublas_v2.h> <cudnn.h> ${TEMPER_KERNEL_HEADERS} OPTIONS ${cuda_includes})

# Compiles the bodies of our own kernels for the GPU, into a module beside the programs. The driver
# compiles the PTX for any GPU from Turing on; the code for Hopper is compiled ahead of time.
function(temper_cuda_module name)
  foreach(body IN LISTS ARGN)
    string(APPEND includes "#include \"${body}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "${includes}")
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM TEMPER_CUDA_LIBRARIES PREPEND "-Xlinker=-rpath=" OUTPUT_VARIABLE search_paths)
  add_custom_command(OUTPUT ${folder}/lib${name}.so
    COMMAND ${TEMPER_NVCC} -ccbin ${TEMPER_CUDA_HOST_COMPILER} -std=c++20 -O2 -shared
            --expt-relaxed-constexpr -Werror all-warnings -Xcompiler -fPIC -cudart shared -I ${PROJECT_SOURCE_DIR}
            ${search_paths}
            -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90
            -MMD -MF ${name}.d -o ${folder}/lib${name}.so ${name}.cu
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu DEPFILE ${name}.d VERBATIM)
  add_custom_target(${name} DEPENDS ${folder}/lib${name}.so)
endfunction()
