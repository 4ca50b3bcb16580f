# Runs each walkthrough and each solution once. The docs test then reads what the walkthroughs printed.
set(printed ${CMAKE_CURRENT_BINARY_DIR}/printed)
file(MAKE_DIRECTORY ${printed})
target_compile_definitions(docs_tests PRIVATE VOXGRAD_PRINTED_DIR="${printed}")

# After this, a page may quote the program under <!-- prints: NAME -->.
function(voxgrad_save_output name)
  add_test(NAME docs.${name} WORKING_DIRECTORY ${printed}
    COMMAND sh -c "\"$0\" > ${name}.txt && cat ${name}.txt" $<TARGET_FILE:${name}>)
  # A claim that does not hold ends in NO, whether or not a page quotes it.
  set_tests_properties(docs.${name} PROPERTIES FIXTURES_SETUP printed FAIL_REGULAR_EXPRESSION ": NO")
endfunction()

foreach(number RANGE 1 10)
  voxgrad_save_output(walkthrough_${number})
  add_test(NAME docs.solution_${number} COMMAND solution_${number})
endforeach()
