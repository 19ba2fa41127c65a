/* A library of no use but to be missing. */
const int needed = 1;
