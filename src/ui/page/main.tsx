import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { takeToken } from './server.js';
import './styles/base.css';
import './styles/parts.css';
import './styles/screens.css';

// The server is on this machine, so the browser's idea of being online says nothing about it.
const client = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});

takeToken();
window.addEventListener('hashchange', takeToken);
createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={client}>
    <App />
  </QueryClientProvider>,
);
