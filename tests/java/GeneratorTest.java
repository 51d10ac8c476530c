import static org.junit.Assert.*;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.falconet.*;
import org.falconet.FalconetException.Code;
import org.junit.Test;

public class GeneratorTest {
  private static final int[] PROMPT = {3, 14, 15};

  /** ONNX Runtime's greedy reply to the prompt. */
  private static int[] expected(int from, int to) {
    String text = StandardCharsets.UTF_8.decode(Support.contentOf("reply.txt")).toString();
    return Arrays.stream(text.split(" "), from, to).mapToInt(Integer::parseInt).toArray();
  }

  private static Generator open(GeneratorOptions options) {
    try (Model model = Model.open("decoder.onnx")) {
      return new Generator(model, options);
    }
  }

  private static GenerateOptions atMost(int tokens) {
    GenerateOptions options = new GenerateOptions();
    options.maxTokens = tokens;
    return options;
  }

  @Test
  public void repliesRewindsAndScores() {
    try (Generator generator = open(new GeneratorOptions())) {
      assertArrayEquals(expected(0, 6), generator.generate(PROMPT, atMost(6)));
      generator.rewind(4);
      assertArrayEquals(expected(2, 8), generator.generate(new int[0], atMost(6)));
      assertEquals(11, generator.tokens().length);
      assertTrue(generator.report().stateBytes > 0);
      assertTrue(generator.report().planBytes > 0 && generator.report().planningNanos > 0);
      generator.reset();
      float[] last = generator.append(PROMPT).toFloats();
      Tensor all = generator.copy().append(PROMPT, Generator.Logits.ALL, new RunOptions());
      assertArrayEquals(last, all.select(0, 2).toFloats(), 1e-3f);
      for (float logit : last) {
        assertTrue(logit <= last[expected(0, 1)[0]]);
      }
    }
  }

  @Test
  public void aListenerOrAStopTokenEndsTheReply() {
    Generator generator = open(new GeneratorOptions());
    List<Integer> told = new ArrayList<>();
    GenerateOptions options = new GenerateOptions();
    options.listener = token -> told.add(token) && told.size() < 2;
    assertArrayEquals(expected(0, 2), generator.generate(PROMPT, options));
    assertArrayEquals(expected(0, 2), told.stream().mapToInt(token -> token).toArray());

    options.listener = token -> generator.tokens().length > 0;
    assertThrows(IllegalStateException.class, () -> generator.generate(new int[0], options));
    options.stop = expected(3, 4);
    assertEquals(0, generator.generate(new int[0], options).length);
    assertEquals(PROMPT.length + 4, generator.tokens().length);
  }

  @Test
  public void samplingFollowsItsSeed() {
    Generator generator = open(new GeneratorOptions());
    GenerateOptions options = atMost(8);
    options.temperature = 5;
    options.seed = 1;
    int[] sampled = generator.copy().generate(PROMPT, options);
    assertArrayEquals(sampled, generator.copy().generate(PROMPT, options));
    assertFalse(Arrays.equals(expected(0, 8), sampled));
    options.topK = 1;
    assertArrayEquals(expected(0, 8), generator.generate(PROMPT, options));
  }

  @Test
  public void aTimeoutAndAFullContextThrow() {
    GeneratorOptions small = new GeneratorOptions();
    small.maxContext = 4;
    Generator generator = open(small);
    RunOptions hurried = new RunOptions();
    hurried.timeoutMillis = 0;
    assertEquals(Code.TIMEOUT, Support.codeOf(() -> generator.generate(PROMPT, atMost(1), hurried)));
    assertEquals(Code.PAST_LIMIT, Support.codeOf(() -> generator.generate(PROMPT, atMost(2))));
    assertEquals(4, generator.tokens().length);
  }

  @Test
  public void aSessionCarriesItsState() {
    SessionOptions options = new SessionOptions();
    options.state.put("x", "y");
    try (Session session = Support.sessionOf("negate.onnx", options)) {
      assertTrue(session.inputs().isEmpty());
      session.setState(Map.of("x", Support.row(1, -2)));
      assertTrue(session.run(Map.of()).names().isEmpty());
      assertArrayEquals(new float[] {-1, 2}, session.getState().get("x").toFloats(), 0);
      session.resetState();
      assertArrayEquals(new float[] {0, 0}, session.getState().get("x").toFloats(), 0);
    }
    SessionOptions automatic = new SessionOptions();
    automatic.autoState = true;
    assertEquals(2, Support.sessionOf("decoder.onnx", automatic).getState().size());
  }
}
