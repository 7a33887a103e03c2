export default function stop() {
  return globalThis.sandbox?.stop();
}
