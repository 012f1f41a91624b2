# A script that writes OUTPUT, a source file with VERSION and the commit of SOURCE_DIR. The file is
# left alone if neither has changed.

set(COMMIT "")
# Without this test, an unpacked archive would take the commit of any repository around it.
if(EXISTS ${SOURCE_DIR}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
                  WORKING_DIRECTORY ${SOURCE_DIR} OUTPUT_VARIABLE COMMIT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
configure_file(${SOURCE_DIR}/bench/version.cpp.in ${OUTPUT} @ONLY)
