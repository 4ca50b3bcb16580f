# Runs each lesson, each solution and each step of the workshop once. The docs test then reads what they printed.
set(printed ${CMAKE_CURRENT_BINARY_DIR}/printed)
file(MAKE_DIRECTORY ${printed})
target_compile_definitions(docs_tests PRIVATE VOXGRAD_PRINTED_DIR="${printed}")

# After this, a page may quote the program under <!-- prints: NAME -->.
function(voxgrad_save_output name)
  add_test(NAME docs.${name} WORKING_DIRECTORY ${printed}
    COMMAND sh -c "\"$0\" > ${name}.txt && cat ${name}.txt" $<TARGET_FILE:${name}>)
  set_tests_properties(docs.${name} PROPERTIES FIXTURES_SETUP printed)
endfunction()

# A solution fails if its own answers are not marked right, or if its tempting mistake is.
foreach(number RANGE 1 14)
  voxgrad_save_output(walkthrough_${number})
  add_test(NAME docs.solution_${number} COMMAND solution_${number})
endforeach()
voxgrad_save_output(animation_numbers)

foreach(step RANGE 1 8)
  voxgrad_save_output(workshop_${step})
  add_test(NAME docs.workshop_stub_${step} COMMAND workshop_stub_${step})
  set_tests_properties(docs.workshop_stub_${step} PROPERTIES PASS_REGULAR_EXPRESSION "^FAILED.*is not written yet")
endforeach()
add_test(NAME docs.workshop COMMAND ${CMAKE_CURRENT_LIST_DIR}/workshop.sh ${printed} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(docs.workshop PROPERTIES FIXTURES_REQUIRED printed ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
add_test(NAME docs.captures COMMAND ${CMAKE_CURRENT_LIST_DIR}/captures.sh WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME docs.grading COMMAND ${CMAKE_CURRENT_LIST_DIR}/grading.sh ${PROJECT_BINARY_DIR} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(docs.captures docs.grading PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
