/*! Includes Preact, Copyright (c) 2015-present Jason Miller, and uPlot, Copyright (c) 2022 Leon Sorokin, both under the MIT License. */
import { render } from 'preact';
import { App } from './app.tsx';

render(<App />, document.body);
