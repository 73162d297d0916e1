/* Gathers the library's variables onto pages of their own, whatever the page size. */
SECTIONS {
    .library_data : ALIGN(64K) {
        library_data_start = .;
        *(.data .data.* .bss .bss.*)
        . = ALIGN(64K);
        library_data_end = .;
    }
}
