"""The model file, its networks, trees and linear heads, and the bundled models."""
