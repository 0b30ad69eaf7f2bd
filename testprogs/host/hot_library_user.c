/* Calls hot_library.c. */
void enter(void);

int main(void) { enter(); }
