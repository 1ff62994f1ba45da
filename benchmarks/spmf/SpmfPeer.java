import ca.pfv.spmf.algorithms.sequentialpatterns.prefixspan.AlgoPrefixSpan;
import ca.pfv.spmf.algorithms.sequentialpatterns.spade_spam_AGP.AlgoCMSPADE;
import ca.pfv.spmf.algorithms.sequentialpatterns.spade_spam_AGP.candidatePatternsGeneration.CandidateGenerator_Qualitative;
import ca.pfv.spmf.algorithms.sequentialpatterns.spade_spam_AGP.dataStructures.creators.AbstractionCreator_Qualitative;
import ca.pfv.spmf.algorithms.sequentialpatterns.spade_spam_AGP.dataStructures.database.SequenceDatabase;
import ca.pfv.spmf.algorithms.sequentialpatterns.spade_spam_AGP.idLists.creators.IdListCreator_FatBitmap;
import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.concurrent.Callable;

/**
 * Times SPMF's sequence miners.
 *
 * <p>Usage: SpmfPeer FILE SUPPORT MAX_LENGTH ALGORITHM... Prints a line for each algorithm: its name, the number of
 * patterns, the CPU and wall nanoseconds of its best warm run, and the CPU nanoseconds that reading the file takes.
 */
public final class SpmfPeer {
    private static final int WARM_RUNS = 4;
    private static final OperatingSystemMXBean SYSTEM =
            ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    private record Timed<T>(T value, long cpuNanos, long wallNanos) {}

    private record Run(Timed<Integer> mining, Timed<?> reading) {}

    public static void main(String[] arguments) throws Exception {
        String file = arguments[0];
        double support = Double.parseDouble(arguments[1]);
        int maxLength = Integer.parseInt(arguments[2]);
        for (int index = 3; index < arguments.length; index++) {
            String name = arguments[index];
            Timed<Integer> best = null;
            long readingNanos = Long.MAX_VALUE;
            for (int round = 0; round <= WARM_RUNS; round++) {
                // Keeping patterns and discarding them take turns, because the data decides which is faster.
                Run run = switch (name) {
                    case "CM-SPADE" -> cmSpade(file, support);
                    case "PrefixSpan" -> prefixSpan(file, support, maxLength, round % 2 == 0 ? null : "/dev/null");
                    default -> throw new IllegalArgumentException("Unknown algorithm: " + name);
                };
                if (round > 0 && (best == null || run.mining.cpuNanos < best.cpuNanos)) {
                    best = run.mining;
                }
                readingNanos = Math.min(readingNanos, run.reading.cpuNanos);
            }
            System.out.printf("%s %s %s %s %s%n", name, best.value, best.cpuNanos, best.wallNanos, readingNanos);
        }
    }

    private static Run cmSpade(String file, double support) throws Exception {
        // The parts that SPMF's own command line chooses.
        var abstractions = AbstractionCreator_Qualitative.getInstance();
        var database = new SequenceDatabase(abstractions, IdListCreator_FatBitmap.getInstance());
        Timed<?> reading = time(() -> {
            database.loadFile(file, support);
            return null;
        });
        return new Run(time(() -> {
            var algorithm = new AlgoCMSPADE(support, true, abstractions);
            // Patterns are counted and discarded.
            algorithm.runAlgorithm(database, CandidateGenerator_Qualitative.getInstance(), false, false, null, false);
            return algorithm.getNumberOfFrequentPatterns();
        }), reading);
    }

    private static Run prefixSpan(String file, double support, int maxLength, String output) throws Exception {
        // It has no getter.
        Field count = AlgoPrefixSpan.class.getDeclaredField("patternCount");
        count.setAccessible(true);
        Timed<?> reading = time(() -> readForPrefixSpan(file));
        return new Run(time(() -> {
            var algorithm = new AlgoPrefixSpan();
            algorithm.setMaximumPatternLength(maxLength);
            // It takes only a path, so it reads the file again on the clock.
            algorithm.runAlgorithm(file, support, output);
            return count.getInt(algorithm);
        }), reading);
    }

    private static int readForPrefixSpan(String file) throws IOException {
        var database = new ca.pfv.spmf.algorithms.sequentialpatterns.prefixspan.SequenceDatabase();
        database.loadFile(file);
        return database.size();
    }

    private static <T> Timed<T> time(Callable<T> work) throws Exception {
        // Earlier garbage is not collected on the clock.
        System.gc();
        long cpu = SYSTEM.getProcessCpuTime();
        long wall = System.nanoTime();
        T value = work.call();
        return new Timed<>(value, SYSTEM.getProcessCpuTime() - cpu, System.nanoTime() - wall);
    }
}
