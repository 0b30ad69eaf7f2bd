// Makes the JVM take many SIGSEGVs of its own. With `attach`, gdb attaches after them.
// Usage: Faults safepoints|nulls COUNT [attach]
public class Faults {
    static volatile Object kept;
    static volatile long sum;

    // Each garbage collection stops the spinning thread through a page that it may not read.
    static void safepoints(int count) {
        Thread spinner = new Thread(() -> { while (true) sum++; });
        spinner.setDaemon(true);
        spinner.start();
        for (int turn = 0; turn < count; turn++) kept = new byte[10000];
    }

    static int length(int[] array) { return array.length; }

    static void nulls(int count) {
        int[] array = new int[1];
        for (int turn = 0; turn < count; turn++) {
            try {
                sum += length(turn % 1000 == 999 ? null : array);
            } catch (NullPointerException expected) {
                sum--;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        long start = System.nanoTime();
        int count = Integer.parseInt(arguments[1]);
        if (arguments[0].equals("nulls")) nulls(count); else safepoints(count);
        String pid = "" + ProcessHandle.current().pid();
        if (arguments.length > 2) new ProcessBuilder("gdb", "-nx", "-batch", "-p", pid).inheritIO().start().waitFor();
        System.out.println("loop " + (System.nanoTime() - start) / 1e9);
    }
}
