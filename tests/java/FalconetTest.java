import static java.util.Collections.singletonMap;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.falconet.*;
import org.junit.Test;

/** tests/python/test_java.py makes the models, and runs this in their folder. */
public class FalconetTest {
  static ByteBuffer floats(float... values) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder());
    bytes.asFloatBuffer().put(values);
    return bytes;
  }

  static FalconetException.Code codeOf(Runnable call) {
    return assertThrows(FalconetException.class, call::run).code;
  }

  @Test
  public void runsFromAndIntoDirectBuffers() throws IOException {
    byte[] file = Files.readAllBytes(Paths.get("negate.onnx"));
    ByteBuffer content = ByteBuffer.allocateDirect(file.length).put(file);
    content.flip();
    ByteBuffer given = floats(1, -2);
    ByteBuffer result = floats(0, 0);
    try (Model model = Model.fromBuffer(content); Session session = new Session(model);
         Session twin = session.copy(); Tensor x = Tensor.wrap(given, DType.F32, 2);
         Tensor y = Tensor.wrap(result, DType.F32, 2)) {
      assertEquals("x", model.inputs.get(0).name);
      assertArrayEquals(new long[] {2}, model.outputs.get(0).shape);
      given.putFloat(0, 7);
      twin.run(singletonMap("x", x), singletonMap("y", y), Session.NO_TIMEOUT, null);
      try (Tensor fresh = session.run(singletonMap("x", y)).get("y")) {
        assertArrayEquals(new float[] {7, -2}, fresh.toFloats(), 0);
      }
    }
    assertEquals(floats(-7, 2), result);
  }

  @Test
  public void errorsNameTheirCause() {
    assertEquals(FalconetException.Code.IO, codeOf(() -> Model.open("absent.onnx")));
    assertThrows(FalconetException.class, () -> Tensor.wrap(floats(1), DType.F32, 2));
    assertThrows(FalconetException.class, () -> Tensor.wrap(ByteBuffer.allocate(1), DType.U8, 1));
    try (Model model = Model.open("negate.onnx"); Session session = new Session(model);
         Tensor x = Tensor.zeros(null, DType.F32, 2);
         Tensor small = Tensor.zeros(null, DType.F32, 1)) {
      String name = "\uD83E\uDD85";
      Exception error = assertThrows(Exception.class, () -> session.run(singletonMap(name, x)));
      assertTrue(error.getMessage(), error.getMessage().contains(name));
      assertEquals(
          FalconetException.Code.INVALID_ARGUMENT,
          codeOf(() -> session.run(singletonMap("x", x), singletonMap("y", small), -1, null)));
    }
  }

  @Test
  public void useAfterCloseThrows() {
    Tensor tensor = Tensor.wrap(floats(1, 2, 3), DType.F32, 3);
    try (Tensor reversed = tensor.view(2, new long[] {3}, new long[] {-1})) {
      tensor.close();
      tensor.close();
      assertThrows(IllegalStateException.class, tensor::shape);
      assertArrayEquals(new float[] {3, 2, 1}, reversed.toFloats(), 0);
    }
  }

  @Test
  public void closingDuringARunLetsItEndAsItWould() throws InterruptedException {
    Model model = Model.open("endless.onnx");
    Session session = new Session(model);
    Tensor x = Tensor.zeros(null, DType.F32, 4);
    try (CancelToken token = new CancelToken()) {
      assertEquals(
          FalconetException.Code.TIMEOUT,
          codeOf(() -> session.run(singletonMap("x", x), singletonMap("y", null), 20, token)));
      CompletableFuture<?> run = new CompletableFuture<>();
      Thread runner =
          new Thread(() -> session.run(singletonMap("x", x), singletonMap("y", null), -1, token));
      runner.setUncaughtExceptionHandler((thread, error) -> run.completeExceptionally(error));
      runner.start();
      while (runner.getStackTrace().length == 0 || !runner.getStackTrace()[0].isNativeMethod()) {
        Thread.sleep(1);
      }
      Thread.sleep(200);
      session.close();
      model.close();
      x.close();
      token.cancel();
      Throwable end = assertThrows(ExecutionException.class, run::get).getCause();
      // On a stalled machine, the close may still come before the run's start.
      assertTrue(
          end instanceof IllegalStateException
          || ((FalconetException) end).code == FalconetException.Code.CANCELLED);
      assertThrows(IllegalStateException.class, session::trim);
    }
  }

  @Test
  public void aCameraFrameGoesInAndBoxesComeBack() {
    ByteBuffer luma = ByteBuffer.allocateDirect(8 * 4);
    ByteBuffer chroma = ByteBuffer.allocateDirect(8 * 2 - 1);
    for (ByteBuffer plane : new ByteBuffer[] {luma, chroma}) {
      for (int index = 0; index < plane.capacity(); index++) {
        plane.put(index, (byte) 128);
      }
    }
    Image image = Image.yuv420(luma, chroma, chroma, 8, 4, 8, 8, 2, Image.YuvSpace.BT601_FULL);
    PictureOptions options = new PictureOptions();
    options.fit = PictureOptions.Fit.LETTERBOX;
    try (Tensor input = Tensor.zeros(null, DType.U8, 1, 4, 4);
         Tensor output = Tensor.wrap(floats(2, 2, 2, 1, 0.5f), DType.F32, 5, 1)) {
      double[] back = image.toTensor(input, options);
      assertArrayEquals(
          new float[] {114, 128}, java.util.Arrays.copyOfRange(input.toFloats(), 3, 5), 0);
      Detector.Detection box =
          new Detector(Detector.Head.YOLOV8, 4, 4).detect(output, back, image).get(0);
      assertArrayEquals(
          new float[] {2, 1, 6, 3}, new float[] {box.left, box.top, box.right, box.bottom}, 0);
      Image tooTall = Image.packed(luma, Image.Format.GREY, 8, 5, 8);
      assertThrows(FalconetException.class, () -> tooTall.toTensor(input, options));
    }
  }
}
