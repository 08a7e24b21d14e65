/* Leaves out the notes of compilers, which nothing loads and which `strip` keeps. */
SECTIONS {
  /DISCARD/ : { *(.comment) *(.gnu.build.attributes*) }
}
INSERT AFTER .bss;
