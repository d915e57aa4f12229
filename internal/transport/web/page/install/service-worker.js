// Shows pushes, and opens their pages. It caches nothing and sees no request.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("push", (event) => {
  /** @type {{title: string, body: string, url: string, tag: string}} */
  const { title, body, url, tag } = event.data?.json();
  // A digest takes the place of the one before, and must still be noticed.
  const options = { body, tag, renotify: tag === "digest", icon: "/icon-192.png", data: url };
  event.waitUntil(worker.registration.showNotification(title, options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  const url = new URL(event.notification.data, worker.location.origin);
  event.waitUntil(worker.clients.openWindow(url.origin === worker.location.origin ? url.href : "/wallet"));
});
