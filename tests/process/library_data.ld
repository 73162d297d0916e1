/* Gathers the library's variables onto pages of their own, whatever the page size. It leaves out
 * the readers, in which each thread has cache lines of its own. */
SECTIONS {
    .library_data : ALIGN(64K) {
        library_data_start = .;
        *(.data .data.*)
        EXCLUDE_FILE(*readers.c.o) *(.bss .bss.*)
        . = ALIGN(64K);
        library_data_end = .;
    }
}
