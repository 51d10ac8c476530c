package org.falconet;

import java.util.concurrent.locks.ReentrantLock;

/** Keeps the calls to a session or a generator one at a time. */
final class CallLock {
  private final ReentrantLock lock = new ReentrantLock();

  void lock() {
    if (lock.isHeldByCurrentThread()) {
      throw new IllegalStateException("a listener cannot call the session that it listens to");
    }
    lock.lock();
  }

  void unlock() {
    lock.unlock();
  }
}
