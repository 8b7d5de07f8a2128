# Looks for NVIDIA's toolkit, and sets TEMPER_HAS_CUDA. No program links its libraries, which take
# long to load: the back end opens them on first use.
option(TEMPER_CUDA "Build the CUDA back end if the toolkit and cuDNN are found" ON)
set(TEMPER_HAS_CUDA OFF)
# FindCUDAToolkit fails with our toolchain, whose system root has no librt.
find_program(TEMPER_NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TEMPER_CUDA AND TEMPER_NVCC)
  file(REAL_PATH ${TEMPER_NVCC} nvcc)
  cmake_path(SET toolkit NORMALIZE ${nvcc}/../..)
  find_path(TEMPER_CUBLAS_INCLUDE cublas_v2.h HINTS ${toolkit}include)
  find_path(TEMPER_CUDNN_INCLUDE cudnn.h HINTS ${toolkit}include PATHS /usr/include/x86_64-linux-gnu)
  find_library(TEMPER_CUDART libcudart.so.13 HINTS ${toolkit}lib64)
  find_library(TEMPER_CUDNN libcudnn.so.9 HINTS ${toolkit}lib64 PATHS /usr/lib/x86_64-linux-gnu)
  find_program(TEMPER_CUDA_HOST_COMPILER g++ PATHS /usr/bin NO_DEFAULT_PATH
               DOC "For nvcc, which refuses our Clang")
  if(TEMPER_CUBLAS_INCLUDE AND TEMPER_CUDNN_INCLUDE AND TEMPER_CUDART AND TEMPER_CUDNN
     AND TEMPER_CUDA_HOST_COMPILER)
    set(TEMPER_HAS_CUDA ON)
  endif()
endif()
message(STATUS "CUDA back end: ${TEMPER_HAS_CUDA}")
if(NOT TEMPER_HAS_CUDA)
  return()
endif()

cmake_path(GET TEMPER_CUDART PARENT_PATH TEMPER_CUDA_LIBRARIES)
list(APPEND CMAKE_BUILD_RPATH ${TEMPER_CUDA_LIBRARIES})
temper_pch(cuda HEADERS <cublas_v2.h> <cudnn.h> ${TEMPER_KERNEL_HEADERS})
target_include_directories(pch_cuda SYSTEM PUBLIC ${TEMPER_CUBLAS_INCLUDE} ${TEMPER_CUDNN_INCLUDE})

# Compiles the bodies of our own kernels for the GPU, into a module beside the programs. The driver
# compiles the PTX for any GPU from Turing on; Hopper's code comes ready.
function(temper_cuda_module name)
  foreach(body IN LISTS ARGN)
    string(APPEND includes "#include \"${body}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "${includes}")
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/lib${name}.so
    COMMAND ${TEMPER_NVCC} -ccbin ${TEMPER_CUDA_HOST_COMPILER} -std=c++20 -O2 -shared
            -Werror all-warnings -Xcompiler -fPIC -cudart shared -I ${PROJECT_SOURCE_DIR}
            -Xlinker -rpath=${TEMPER_CUDA_LIBRARIES}
            -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90
            -MMD -MF ${name}.d -o ${folder}/lib${name}.so ${name}.cu
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu DEPFILE ${name}.d VERBATIM)
  add_custom_target(${name} DEPENDS ${folder}/lib${name}.so)
endfunction()
