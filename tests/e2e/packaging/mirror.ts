/** The test's release is built before the test serves it, so the port is fixed. It is below the ephemeral range. */
export const mirror = new URL("http://127.0.0.1:19713/plugins");
