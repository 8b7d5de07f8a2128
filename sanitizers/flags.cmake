# Compiler flags of the sanitizer builds.
set(TEMPER_SANITIZER "" CACHE STRING "asan, tsan, or empty for none")

if(TEMPER_SANITIZER STREQUAL "asan")
  set(sanitize -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
elseif(TEMPER_SANITIZER STREQUAL "tsan")
  set(sanitize -fsanitize=thread)
elseif(TEMPER_SANITIZER)
  message(FATAL_ERROR "TEMPER_SANITIZER is '${TEMPER_SANITIZER}'; expected asan, tsan or nothing")
endif()

# Prebuilt Abseil has the layout of a plain release build, so our code must see the same one.
add_compile_definitions(NDEBUG NDEBUG_SANITIZER)

if(TEMPER_SANITIZER)
  add_compile_options(${sanitize} -fno-omit-frame-pointer)
  add_link_options(${sanitize})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Spelled out because -fsanitize=fuzzer-no-link would need precompiled headers of its own.
  set(TEMPER_EDGE_COVERAGE
      -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_LIST_DIR}/coverage_ignorelist.txt
      -fsanitize-coverage=inline-8bit-counters,pc-table)
  # Comparison tracing makes loops six times slower and helps only byte-level targets.
  set(TEMPER_PARSER_COVERAGE ${TEMPER_EDGE_COVERAGE},trace-cmp)
endif()

# Under TSan, protobuf's headers give messages another layout than the prebuilt library has.
if(TEMPER_SANITIZER STREQUAL "tsan")
  set(TEMPER_PROTOBUF_OPTIONS -fno-sanitize=thread)
endif()
