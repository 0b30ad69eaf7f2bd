/* A library that walk.cpp loads. glibc has an obsolete function of the same name. */
long advance(long turn) {
    return 2 * turn;
}
